#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "algorithms/arithmetic.h"

namespace sluice::detail {

/// The instants [start, end).
struct Period {
  Micros start = 0;
  Micros end = 0;
};

struct Calendar;

/// An interface, so that the Redis module links no time zone library.
class TimeZone {
 public:
  virtual ~TimeZone() = default;
  [[nodiscard]] virtual std::string name() const = 0;
  [[nodiscard]] virtual Period period_at(const Calendar& calendar, Micros time) const = 0;
  /// Calendar::anchor for a date, a date and time, or Unix seconds. Nothing for any other text.
  [[nodiscard]] virtual std::optional<std::int64_t> read_anchor(std::string_view text) const = 0;
};

/// Days, weeks from Monday, or runs of months from an anchor, in a time zone.
struct Calendar {
  enum class Unit : std::uint8_t { none, day, week, month };

  Unit unit = Unit::none;
  std::uint8_t months = 0;
  const TimeZone* zone = nullptr;
  /// When one run of months starts, in seconds from the start of 1970 on the zone's own clocks.
  std::int64_t anchor = 0;

  [[nodiscard]] bool in_use() const { return unit != Unit::none; }
  [[nodiscard]] Period period_at(Micros time) const { return zone->period_at(*this, time); }
  bool operator==(const Calendar&) const = default;
};

/// Finds an IANA zone such as Europe/Paris, which then lives as long as the process; or null.
/// Safe for names from untrusted sources.
const TimeZone* find_time_zone(const std::string& name);

}  // namespace sluice::detail
