#include "bench/measure.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <iostream>

namespace sluice::bench {

double percentile(std::vector<double> values, double share) {
  require(!values.empty(), "something was measured");
  const auto place =
      values.begin() + static_cast<std::ptrdiff_t>(share * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, place);
  return *place;
}

std::vector<Figures> interleaved(const std::vector<std::function<Figures()>>& contenders,
                                 int rounds) {
  std::vector<std::vector<Figures>> samples(contenders.size());
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t i = 0; i < contenders.size(); ++i) {
      const Figures figures = contenders[i]();
      samples[i].resize(figures.size());
      for (std::size_t j = 0; j < figures.size(); ++j) samples[i][j].push_back(figures[j]);
    }
  }
  std::vector<Figures> medians(contenders.size());
  for (std::size_t i = 0; i < samples.size(); ++i) {
    for (const Figures& values : samples[i]) medians[i].push_back(median(values));
  }
  return medians;
}

double cpu_seconds(test::RedisServer& redis) {
  return std::stod(redis.info("used_cpu_sys")) + std::stod(redis.info("used_cpu_user"));
}

double resident_megabytes(pid_t process, std::string_view field) {
  const std::string status = test::read_file(fmt::format("/proc/{}/status", process));
  return std::stod(status.substr(status.find(field) + field.size())) * 1024 / 1e6;
}

std::string output_of(const test::Arguments& line) {
  test::Process process(line);
  const int status = process.wait();
  require(status == 0, line.front() + " succeeded: " + process.errors());
  return process.out();
}

void require(bool condition, const std::string& what) {
  if (!condition) throw std::runtime_error("it is not true that " + what);
}

void table(const std::vector<std::string>& columns) {
  std::cout << '\n';
  row(columns);
  row(std::vector<std::string>(columns.size(), "---"));
}

void row(const std::vector<std::string>& cells) {
  std::cout << fmt::format("| {} |\n", fmt::join(cells, " | ")) << std::flush;
}

}  // namespace sluice::bench
