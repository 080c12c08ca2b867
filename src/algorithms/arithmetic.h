#pragma once

#include <algorithm>
#include <cstdint>

namespace sluice::detail {

/// Microseconds: a span, or an instant counted from the Unix epoch.
using Micros = std::int64_t;
/// A quantity in a rule's unit.
using Amount = std::int64_t;
__extension__ using Wide = __int128;

inline constexpr Micros kMillisecond = 1000;
inline constexpr Micros kSecond = 1000 * kMillisecond;
inline constexpr Micros kDay = 86'400 * kSecond;

// These bounds keep every stored number below 2^53, where Lua's doubles are still exact.
inline constexpr Amount kMaxAmount = 1'000'000'000'000'000;
inline constexpr Amount kMaxUsed = 4 * kMaxAmount;
inline constexpr Micros kMaxWindow = 366 * kDay;
inline constexpr Micros kLongestWait = 36'500 * kDay;

/// Divides a non-negative number. Most fit 64 bits, where division is several times faster.
constexpr Wide floor_div(Wide dividend, std::int64_t divisor) {
  if (dividend <= INT64_MAX) return static_cast<std::int64_t>(dividend) / divisor;
  return dividend / divisor;
}

constexpr Wide ceil_div(Wide dividend, std::int64_t divisor) {
  return floor_div(dividend + divisor - 1, divisor);
}

constexpr std::int64_t round_up_to(Micros span, Micros unit) { return (span + unit - 1) / unit; }

/// The part of `delta` that keeps `part` from going negative and `total` within kMaxUsed.
constexpr Amount bounded_delta(Amount delta, Amount part, Amount total) {
  return std::max(-part, std::min(delta, kMaxUsed - total));
}

}  // namespace sluice::detail
