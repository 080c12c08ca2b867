#pragma once

#include "algorithms/bucket.h"

namespace sluice::detail {

/// A request starts when the backlog before it has drained; its own cost delays only later ones.
struct LeakyBucket : Bucket {
  /// The room that a request needs. A free one takes no turn, so it is held back only by a backlog
  /// longer than admissions alone can build.
  static Amount need(const Quota& quota, Amount cost) { return cost > 0 ? 1 : 1 - quota.limit; }

  [[nodiscard]] Amount room(const Quota& quota, Micros now) const {
    return Bucket::room(quota, now) + 1;
  }

  [[nodiscard]] Micros room_at(const Quota& quota, Micros now, Amount needed) const {
    return Bucket::room_at(quota, now, needed - 1);
  }

  Mark charge(const Quota& quota, Micros now, Amount cost) {
    add(quota, now, cost);
    return {.at = expires_at(quota)};
  }

  void correct(const Quota& quota, Micros now, Mark mark, Amount delta) {
    // Only the last turn can be shortened: those after it were already told when to start.
    const Micros last_end = expires_at(quota);
    if (delta > 0 || (now < last_end && mark.is(last_end))) add(quota, now, delta);
  }
};

}  // namespace sluice::detail
