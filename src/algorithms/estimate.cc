#include "algorithms/estimate.h"

namespace sluice::detail {
namespace {

/// Takes whichever is fuller: what is used, or the level that drains by `idle_at`.
Bucket estimate_bucket(const Quota& quota, const KnownUse& known) {
  const Wide parts = Wide{known.idle_at - known.at} * quota.limit;
  const auto level = static_cast<Amount>(std::min<Wide>(kMaxUsed, ceil_div(parts, quota.window)));
  const Wide credit = level >= known.used ? (Wide{level} * quota.window) - parts : 0;
  return {.used = std::max(level, known.used),
          .credit = static_cast<Micros>(std::max<Wide>(0, credit)),
          .time = known.at,
          .since = known.at};
}

WeightedWindow estimate_weighted(const Quota& quota, const KnownUse& known) {
  const Micros span = known.idle_at - known.at;
  const Micros end = (known.idle_at + (quota.window / 2)) / quota.window * quota.window;
  if (span > quota.window) return {.start = end - (2 * quota.window), .current = known.used};
  const Wide previous = ceil_div(Wide{known.used} * quota.window, span);
  return {.start = end - quota.window,
          .previous = static_cast<Amount>(std::min<Wide>(kMaxUsed, previous))};
}

/// `lifetime` is how long a charge counts.
template <typename State>
State estimate_sliding(const Quota& quota, const KnownUse& known, Micros lifetime) {
  State state;
  if (known.leaves_first > 0)
    state.charge(quota, known.first_leaves_at - lifetime, known.leaves_first);
  if (known.used > known.leaves_first)
    state.charge(quota, known.idle_at - lifetime, known.used - known.leaves_first);
  return state;
}

}  // namespace

Counter estimate_counter(const Quota& quota, const KnownUse& known) {
  switch (quota.algorithm) {
    case Algorithm::fixed_window:
      return FixedWindow{.end = known.idle_at, .used = known.used};
    case Algorithm::sliding_log:
      return estimate_sliding<SlidingLog>(quota, known, quota.window);
    case Algorithm::sliding_window:
      // From the middle of a sub-window, so that a clock that is a little off picks the same one.
      return estimate_sliding<SlidingWindow>(
          quota, known,
          ((2 * SlidingWindow::span(quota)) - 1) * quota.window / (Micros{2} * quota.buckets));
    case Algorithm::weighted_window:
      return estimate_weighted(quota, known);
    case Algorithm::token_bucket:
      return TokenBucket{estimate_bucket(quota, known)};
    case Algorithm::leaky_bucket:
      return LeakyBucket{estimate_bucket(quota, known)};
    case Algorithm::concurrency:
      break;
  }
  return Concurrency();
}

}  // namespace sluice::detail
