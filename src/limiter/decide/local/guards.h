#pragma once

#include "algorithms/token_bucket.h"
#include "rules/check.h"
#include "store/memory/expiring_map.h"

namespace sluice::detail {

/// The guard limits of one instance: a token bucket for each key. A check with no guard passes.
class LocalGuards {
 public:
  explicit LocalGuards(std::size_t capacity) : capacity_(capacity) {}

  /// The wait until the guard lets the check through: 0, a time, or Outcome::kNever.
  [[nodiscard]] Micros wait(const Check& check, Micros now);
  Mark charge(const Check& check, Micros now);
  void refund(const Check& check, Mark mark, Micros now);
  void reset(const Check& check);

 private:
  std::size_t capacity_;
  ExpiringMap<TokenBucket> buckets_;
};

}  // namespace sluice::detail
