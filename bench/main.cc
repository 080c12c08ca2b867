// Runs the named benchmarks, or all of them, and prints Markdown.
#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <iostream>
#include <vector>

#include "bench/section.h"

namespace {

int run_section(std::string_view name, const sluice::bench::Section& section) {
  try {
    std::cout << fmt::format("\n## {} (`{}`)\n", section.heading, name) << std::flush;
    section.run();
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "The benchmark failed: " << error.what() << '\n';
    return 1;
  }
}

}  // namespace

int main(int argc, char** argv) {
  const auto& sections = sluice::bench::Section::all();
  std::vector<std::string_view> names(argv + 1, argv + argc);
  if (names.empty()) {
    for (const auto& [name, section] : sections) names.push_back(name);
  }
  for (const std::string_view name : names) {
    if (sections.contains(name)) continue;
    std::cerr << "There is no benchmark " << name << ". These exist:\n";
    for (const auto& [known, section] : sections) {
      std::cerr << fmt::format("  {:10} {}\n", known, section->heading);
    }
    return 2;
  }
  // Each has its own process, so that none inherits another's heap.
  for (const std::string_view name : names) {
    const pid_t child = fork();
    if (child == 0) return run_section(name, *sections.at(name));
    if (int status = 0; child < 0 || waitpid(child, &status, 0) < 0 || status != 0) return 1;
  }
}
