#pragma once

#include <vector>

#include "replay/tally.h"
#include "replay/time_step.h"

namespace sluice::replay {

/// Counts over time, in bounded memory: by the second at first, and then by the minute, hour, day
/// and month of a time zone.
class Timeline {
 public:
  struct Bin {
    detail::Period period;
    Tally tally;
  };

  /// A chart of at most this many steps never needs finer counts than were kept.
  static constexpr std::int64_t kMostSteps = 100;

  explicit Timeline(absl::TimeZone zone) : zone_(zone) {}

  /// Times must not go back.
  void add(detail::Micros time, Tally tally);
  /// Leaves out the steps in which nothing was added.
  [[nodiscard]] std::vector<Bin> by(TimeStep step) const;

 private:
  absl::TimeZone zone_;
  /// How many times the bins were made wider.
  std::size_t widenings_ = 0;
  std::vector<Bin> bins_;
};

}  // namespace sluice::replay
