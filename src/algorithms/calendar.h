#pragma once

#include <absl/time/time.h>

#include <cstdint>
#include <optional>
#include <string>

#include "algorithms/arithmetic.h"

namespace sluice::detail {

/// The instants [start, end).
struct Period {
  Micros start = 0;
  Micros end = 0;
};

/// Days, weeks from Monday, or runs of months from January 1970, in a time zone.
struct Calendar {
  enum class Unit : std::uint8_t { none, day, week, month };

  Unit unit = Unit::none;
  std::uint8_t months = 0;
  absl::TimeZone zone;

  [[nodiscard]] bool in_use() const { return unit != Unit::none; }
  [[nodiscard]] Period period_at(Micros time) const;
  bool operator==(const Calendar&) const = default;
};

/// Finds an IANA zone such as Europe/Paris. Safe for names from untrusted sources.
std::optional<absl::TimeZone> find_time_zone(const std::string& name);

}  // namespace sluice::detail
