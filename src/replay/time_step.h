#pragma once

#include <absl/time/time.h>

#include <cstdint>

#include "algorithms/calendar.h"

namespace sluice::replay {

/// A round length of time on a zone's own clocks, like 15 minutes or 3 months.
struct TimeStep {
  enum class Unit : std::uint8_t { second, minute, hour, day, week, month, year };

  int count = 1;
  Unit unit = Unit::second;

  /// Months differ, and so do days on which the clocks change.
  [[nodiscard]] detail::Micros usual_length() const;
  /// The step that holds `time`. Weeks start on Monday.
  [[nodiscard]] detail::Period period_at(detail::Micros time, absl::TimeZone zone) const;
};

}  // namespace sluice::replay
