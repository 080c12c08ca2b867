#pragma once

#include <fmt/format.h>
#include <sys/types.h>

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "tests/support/redis_server.h"

namespace sluice::bench {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

inline double seconds(Clock::duration span) { return std::chrono::duration<double>(span).count(); }

/// The value below which `share` of the values lie.
double percentile(std::vector<double> values, double share);
inline double median(std::vector<double> values) { return percentile(std::move(values), 0.5); }

/// Runs each contender once per round, in turn, so that a drift of the machine hits all alike.
/// Each run returns the same number of figures; the result is their medians, by contender.
using Figures = std::vector<double>;
std::vector<Figures> interleaved(const std::vector<std::function<Figures()>>& contenders,
                                 int rounds = 5);

double cpu_seconds(test::RedisServer& redis);
/// "VmHWM:" gives the peak.
double resident_megabytes(pid_t process, std::string_view field = "VmRSS:");

/// Runs a program, which must succeed.
std::string output_of(const test::Arguments& line);

/// Throws unless the workload did what the figure claims.
void require(bool condition, const std::string& what);

/// Starts a Markdown table.
void table(const std::vector<std::string>& columns);
void row(const std::vector<std::string>& cells);

inline std::string figure(double value, int decimals = 2) {
  return fmt::format("{:.{}f}", value, decimals);
}

}  // namespace sluice::bench
