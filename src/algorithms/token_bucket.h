#pragma once

#include "algorithms/bucket.h"

namespace sluice::detail {

struct TokenBucket : Bucket {
  Mark charge(const Quota& quota, Micros now, Amount cost) {
    add(quota, now, cost);
    return {.at = since};
  }

  void correct(const Quota& quota, Micros now, Mark mark, Amount delta) {
    // Once the bucket has been full again, the refill has already returned the estimate.
    if (delta > 0 || mark.is(at(quota, now).since)) add(quota, now, delta);
  }
};

}  // namespace sluice::detail
