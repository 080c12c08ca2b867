#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>

#include "algorithms/arithmetic.h"

namespace sluice::detail {

/// The inside of LimiterOptions.
struct LimiterSettings {
  std::size_t max_waiters = 100'000;
  std::chrono::milliseconds id_lifetime = std::chrono::minutes(5);
  std::chrono::milliseconds ticket_lifetime = std::chrono::minutes(15);
  std::optional<double> local_share;
  std::chrono::milliseconds allow_for = std::chrono::minutes(1);
  std::int64_t allow_count = 100'000;
  /// The most counters that are kept in memory during an outage.
  std::size_t max_local_keys = 1'000'000;
  /// The most overrides, credits and bans that the store takes, in the order of Table.
  std::array<std::size_t, 3> most_amendments = {2'000'000, 1'000'000, 1'000'000};
};

/// Throws ConfigError.
LimiterSettings checked(const LimiterSettings& settings);

inline Micros to_micros(std::chrono::milliseconds span) { return span.count() * kMillisecond; }

}  // namespace sluice::detail
