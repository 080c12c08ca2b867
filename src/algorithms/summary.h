#pragma once

#include "algorithms/quota.h"

namespace sluice::detail {

/// Stands in for a log or a set of leases that is too large to send from Redis. It holds just
/// enough to answer for a run of like requests.
struct Summary {
  Amount live = 0;
  /// When the request that did not fit will; 0 if all did.
  Micros fits_at = 0;
  Micros ends_at = 0;
  /// Where the next charge goes.
  Mark next;

  [[nodiscard]] Amount room(const Quota& quota, Micros /*now*/) const { return quota.limit - live; }
  [[nodiscard]] Micros room_at(const Quota& /*quota*/, Micros /*now*/, Amount /*need*/) const {
    return fits_at != 0 ? fits_at : ends_at;
  }
  [[nodiscard]] Micros idle_at(const Quota& /*quota*/, Micros /*now*/) const { return ends_at; }

  Mark charge(const Quota& quota, Micros /*now*/, Amount cost) {
    const Amount added = bounded_delta(cost, 0, live);
    live += added;
    if (added > 0) ends_at = std::max(ends_at, next.at + quota.window);
    return {.at = next.at, .serial = next.serial++};
  }
};

}  // namespace sluice::detail
