// Runs the named benchmarks, or all of them, and prints Markdown.
#include <fmt/format.h>

#include <iostream>
#include <vector>

#include "bench/section.h"

int main(int argc, char** argv) {
  const auto& sections = sluice::bench::Section::all();
  std::vector<std::string_view> names(argv + 1, argv + argc);
  if (names.empty()) {
    for (const auto& [name, section] : sections) names.push_back(name);
  }
  try {
    for (const std::string_view name : names) {
      if (sections.contains(name)) continue;
      std::cerr << "There is no benchmark " << name << ". These exist:\n";
      for (const auto& [known, section] : sections) {
        std::cerr << fmt::format("  {:10} {}\n", known, section->heading);
      }
      return 2;
    }
    for (const std::string_view name : names) {
      std::cout << fmt::format("\n## {} (`{}`)\n", sections.at(name)->heading, name) << std::flush;
      sections.at(name)->run();
    }
  } catch (const std::exception& error) {
    std::cerr << "The benchmark failed: " << error.what() << '\n';
    return 1;
  }
}
