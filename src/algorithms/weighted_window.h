#pragma once

#include "algorithms/quota.h"

namespace sluice::detail {

struct WeightedWindow {
  Micros start = 0;
  Amount previous = 0;
  Amount current = 0;

  [[nodiscard]] Amount room(const Quota& quota, Micros now) const {
    const WeightedWindow state = at(quota, now);
    const Micros overlap = std::min(quota.window, state.start + quota.window - now);
    const Wide carried = ceil_div(Wide{state.previous} * overlap, quota.window);
    return quota.limit - state.current - static_cast<Amount>(carried);
  }

  [[nodiscard]] Micros room_at(const Quota& quota, Micros now, Amount need) const {
    WeightedWindow state = at(quota, now);
    if (state.current + need > quota.limit) state = state.at(quota, state.start + quota.window);
    const Amount spare = quota.limit - state.current - need;
    const Wide overlap = floor_div(Wide{spare} * quota.window, state.previous);
    return state.start + quota.window - static_cast<Micros>(overlap);
  }

  [[nodiscard]] Micros idle_at(const Quota& quota, Micros /*now*/) const {
    return expires_at(quota);
  }

  [[nodiscard]] Micros expires_at(const Quota& quota) const {
    if (current > 0) return start + (2 * quota.window);
    return previous > 0 ? start + quota.window : 0;
  }

  Mark charge(const Quota& quota, Micros now, Amount cost) {
    *this = at(quota, now);
    current += bounded_delta(cost, current, current);
    return {.at = start};
  }

  void correct(const Quota& quota, Micros now, Mark mark, Amount delta) {
    if (delta > 0) {
      charge(quota, now, delta);
      return;
    }
    const WeightedWindow state = at(quota, now);
    if (mark.at == Mark::kLatest) mark.at = state.start - (state.current > 0 ? 0 : quota.window);
    const Micros age = state.start - mark.at;
    if (age != 0 && age != quota.window) return;
    *this = state;
    Amount& count = age == 0 ? current : previous;
    count += bounded_delta(delta, count, count);
    if (previous == 0 && current == 0) start = 0;
  }

 private:
  [[nodiscard]] WeightedWindow at(const Quota& quota, Micros now) const {
    if (now < start + quota.window) return *this;
    const Micros new_start = now - (now % quota.window);
    return {.start = new_start, .previous = new_start == start + quota.window ? current : 0};
  }
};

}  // namespace sluice::detail
