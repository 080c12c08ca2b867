#pragma once

#include <vector>

#include "algorithms/quota.h"

namespace sluice::detail {

struct SlidingWindow {
  struct SubWindow {
    std::int64_t index = 0;
    Amount used = 0;
  };

  /// Those that were charged, oldest first.
  std::vector<SubWindow> parts;
  Amount total = 0;

  [[nodiscard]] Amount room(const Quota& quota, Micros now) const;
  [[nodiscard]] Micros room_at(const Quota& quota, Micros now, Amount need) const;
  [[nodiscard]] Micros idle_at(const Quota& quota, Micros now) const;
  [[nodiscard]] Micros expires_at(const Quota& quota) const;
  Mark charge(const Quota& quota, Micros now, Amount cost);
  void correct(const Quota& quota, Micros now, Mark mark, Amount delta);

  /// How many sub-windows count at once.
  static std::int64_t span(const Quota& quota) { return quota.buckets + (quota.strict ? 1 : 0); }

 private:
  [[nodiscard]] std::int64_t current_index(const Quota& quota, Micros now) const;
};

}  // namespace sluice::detail
