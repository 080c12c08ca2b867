#pragma once

#include "algorithms/quota.h"

namespace sluice::detail {

struct FixedWindow {
  Micros end = 0;
  Amount used = 0;

  [[nodiscard]] Amount room(const Quota& quota, Micros now) const {
    return quota.limit - (now < end ? used : 0);
  }
  [[nodiscard]] Micros room_at(const Quota& /*quota*/, Micros /*now*/, Amount /*need*/) const {
    return end;
  }
  [[nodiscard]] Micros idle_at(const Quota& /*quota*/, Micros /*now*/) const { return end; }
  [[nodiscard]] Micros expires_at(const Quota& /*quota*/) const { return end; }

  Mark charge(const Quota& quota, Micros now, Amount cost) {
    if (now >= end) *this = {.end = end_of_new_window(quota, now)};
    used += bounded_delta(cost, used, used);
    return {.at = end};
  }

  void correct(const Quota& quota, Micros now, Mark mark, Amount delta) {
    if (delta > 0) {
      charge(quota, now, delta);
    } else if (mark.is(end) && now < end) {
      used += bounded_delta(delta, used, used);
      // A window that a refunded request opened must not shorten the next caller's.
      if (used == 0) end = 0;
    }
  }

 private:
  static Micros end_of_new_window(const Quota& quota, Micros now) {
    if (quota.calendar.in_use()) return quota.calendar.period_at(now).end;
    return now + quota.window - (quota.from_first_request ? 0 : now % quota.window);
  }
};

}  // namespace sluice::detail
