#pragma once

#include "algorithms/counter.h"

namespace sluice::detail {

/// What one answer tells of a counter.
struct KnownUse {
  Micros at = 0;
  Amount used = 0;
  Micros idle_at = 0;
  /// This much of `used` is gone by that time.
  Amount leaves_first = 0;
  Micros first_leaves_at = 0;
};

/// A counter that agrees with what is known. Where that leaves a choice, it frees its quota as late
/// as it can. Not for concurrency.
Counter estimate_counter(const Quota& quota, const KnownUse& known);

}  // namespace sluice::detail
