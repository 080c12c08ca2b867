#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <vector>

#include "algorithms/arithmetic.h"

namespace sluice::detail {

inline constexpr std::size_t kMaxBlockSteps = 16;

/// How long the first block of a key lasts, the second, and so on. The last step repeats.
using BlockSteps = std::shared_ptr<const std::vector<Micros>>;

/// A key's latest block, and how many it has had.
struct Block {
  /// How long after its end a block still makes the next one longer.
  static constexpr Micros kRememberedFor = kDay;

  Micros end = 0;
  std::int64_t count = 0;

  [[nodiscard]] bool holds(Micros now) const { return now < end; }
  [[nodiscard]] Micros expires_at() const { return count == 0 ? 0 : end + kRememberedFor; }

  void start(const std::vector<Micros>& steps, Micros now) {
    const std::int64_t step = now < expires_at() ? std::min(count, std::ssize(steps) - 1) : 0;
    *this = {.end = now + steps[static_cast<std::size_t>(step)], .count = step + 1};
  }
};

}  // namespace sluice::detail
