#pragma once

#include "algorithms/quota.h"

namespace sluice::detail {

/// A level that drains at limit / window: a token bucket's spent tokens, a leaky bucket's backlog.
/// The level at `time` is exactly used - credit / window.
struct Bucket {
  Amount used = 0;
  Micros credit = 0;
  Micros time = 0;
  /// When the level last rose from zero.
  Micros since = 0;

  /// How many whole units the level may rise before it passes the quota's depth.
  [[nodiscard]] Amount room(const Quota& quota, Micros now) const {
    const Bucket state = at(quota, now);
    const bool carry = state.credit + quota.depth_fraction >= quota.window;
    return quota.depth - state.used + (carry ? 1 : 0);
  }

  [[nodiscard]] Micros room_at(const Quota& quota, Micros /*now*/, Amount need) const {
    return drained_at(quota,
                      (Wide{used + need - quota.depth} * quota.window) - quota.depth_fraction);
  }

  [[nodiscard]] Micros idle_at(const Quota& quota, Micros /*now*/) const {
    return expires_at(quota);
  }

  [[nodiscard]] Micros expires_at(const Quota& quota) const {
    return used == 0 ? 0 : drained_at(quota, Wide{used} * quota.window);
  }

  [[nodiscard]] Bucket at(const Quota& quota, Micros now) const {
    if (used == 0) return {.time = now, .since = now};
    if (now <= time) return *this;
    const Wide drained = (Wide{now - time} * quota.limit) + credit;
    const Wide whole = floor_div(drained, quota.window);
    if (whole >= used) return {.time = now, .since = now};
    return {.used = used - static_cast<Amount>(whole),
            .credit = static_cast<Micros>(drained - (whole * quota.window)),
            .time = now,
            .since = since};
  }

  void add(const Quota& quota, Micros now, Amount delta) {
    *this = at(quota, now);
    used += bounded_delta(delta, used, used);
    if (used == 0) *this = {};
  }

 private:
  /// When `parts` / window will have drained from `used`.
  [[nodiscard]] Micros drained_at(const Quota& quota, Wide parts) const {
    if (quota.limit == 0) return time + kLongestWait;
    const Wide span = ceil_div(parts - credit, quota.limit);
    return time + static_cast<Micros>(std::min(span, Wide{kLongestWait}));
  }
};

}  // namespace sluice::detail
