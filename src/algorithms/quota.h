#pragma once

#include <cstdint>

#include "algorithms/arithmetic.h"
#include "algorithms/calendar.h"

namespace sluice::detail {

/// The values are stored in Redis and in tickets.
enum class Algorithm : std::uint8_t {
  fixed_window = 1,
  sliding_log = 2,
  sliding_window = 3,
  weighted_window = 4,
  token_bucket = 5,
  leaky_bucket = 6,
  concurrency = 7,
};

inline constexpr int kLastAlgorithm = static_cast<int>(Algorithm::concurrency);
inline constexpr std::int32_t kDefaultBuckets = 60;
inline constexpr std::int32_t kMaxBuckets = 3600;

/// The numbers of a rule. Counters hold none of them, so a changed limit keeps what was used.
struct Quota {
  Algorithm algorithm = Algorithm::fixed_window;
  bool from_first_request = false;
  bool strict = false;
  std::int32_t buckets = 0;
  Amount limit = 0;
  /// For concurrency, the lease. For a calendar window, its usual length.
  Micros window = 0;
  /// How much a bucket holds: depth + depth_fraction / window. For a token bucket that is the
  /// burst; for a leaky bucket, the longest backlog that a request may join.
  Amount depth = 0;
  Micros depth_fraction = 0;
  Calendar calendar;

  /// The largest cost that can ever pass; negative when none can.
  [[nodiscard]] Amount capacity() const {
    if (limit == 0) return -1;
    return algorithm == Algorithm::token_bucket ? depth : limit;
  }

  [[nodiscard]] bool is_bucket() const {
    return algorithm == Algorithm::token_bucket || algorithm == Algorithm::leaky_bucket;
  }

  /// How many requests of cost 1 an unused counter admits at once, if the limit is not 0.
  [[nodiscard]] Amount unused_room() const {
    if (algorithm == Algorithm::leaky_bucket) return depth + 1;
    return algorithm == Algorithm::token_bucket ? depth : limit;
  }

  /// What is in use, given an outcome's `remaining` and `excess`.
  [[nodiscard]] Amount used_with(Amount remaining, Amount excess) const {
    return (limit == 0 ? 0 : std::max<Amount>(0, unused_room() - remaining)) + excess;
  }

  [[nodiscard]] Quota lowered_to(Amount in_force) const {
    Quota lowered = *this;
    lowered.limit = std::min(limit, in_force);
    return lowered;
  }

  /// Shortens a leaky bucket's queue so that nothing waits longer than `wait`.
  void limit_wait(Micros wait) {
    const Wide backlog = std::min(Wide{wait} * limit, (Wide{depth} * window) + depth_fraction);
    depth = static_cast<Amount>(backlog / window);
    depth_fraction = static_cast<Micros>(backlog % window);
  }

  bool operator==(const Quota&) const = default;
};

/// Where a charge went, so that a correction finds the same window, entry or lease.
struct Mark {
  /// The request counts here, but had no cost to place.
  static constexpr std::int64_t kNowhere = -1;
  /// The request does not count here: a shadow rule would have denied it.
  static constexpr std::int64_t kUncounted = -2;

  /// For a refund of no particular request: the latest window, sub-window or entry that has cost.
  static constexpr std::int64_t kLatest = -3;

  std::int64_t at = kNowhere;
  /// For a shared counter, unless this is a lease: when the request was admitted.
  std::int64_t serial = 0;

  [[nodiscard]] bool is(std::int64_t place) const { return at == place || at == kLatest; }

  bool operator==(const Mark&) const = default;
};

}  // namespace sluice::detail
