#pragma once

#include <cstdint>
#include <vector>

#include "algorithms/arithmetic.h"

namespace sluice::replay {

struct Tally {
  std::int64_t admitted = 0;
  std::int64_t denied = 0;
};

/// Counts over time, in bins that widen as the trace goes on.
class Timeline {
 public:
  /// Times must not go back.
  Tally& at(detail::Micros time) {
    if (bins.empty()) start = time - (time % width);
    if (time - start < std::ssize(bins) * width) return bins.back();
    while ((time - start) / width >= kMostBins) widen();
    bins.resize(static_cast<std::size_t>((time - start) / width) + 1);
    return bins.back();
  }

  detail::Micros start = 0;
  detail::Micros width = detail::kSecond;
  std::vector<Tally> bins;

 private:
  static constexpr std::int64_t kMostBins = 240;

  void widen() {
    std::vector<Tally> wider((bins.size() + 1) / 2);
    for (std::size_t i = 0; i < bins.size(); ++i) {
      wider[i / 2].admitted += bins[i].admitted;
      wider[i / 2].denied += bins[i].denied;
    }
    bins = std::move(wider);
    width *= 2;
  }
};

}  // namespace sluice::replay
