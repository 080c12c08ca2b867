#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/time/civil_time.h>
#include <absl/time/time.h>

#include <cstdlib>
#include <filesystem>
#include <map>
#include <mutex>

#include "algorithms/calendar.h"

namespace sluice::detail {
namespace {

// A midnight that daylight saving skips starts at the jump; one that it repeats, the first time.
Micros start_of(absl::CivilDay day, absl::TimeZone zone) {
  return absl::ToUnixMicros(absl::FromCivil(day, zone));
}

absl::CivilDay first_day(const Calendar& calendar, absl::CivilDay day) {
  if (calendar.unit == Calendar::Unit::day) return day;
  if (calendar.unit == Calendar::Unit::week) {
    return absl::PrevWeekday(day + 1, absl::Weekday::monday);
  }
  const absl::CivilMonth month(day);
  const auto count = month - absl::CivilMonth(1970, 1);
  return month - (((count % calendar.months) + calendar.months) % calendar.months);
}

absl::CivilDay next_first_day(const Calendar& calendar, absl::CivilDay first) {
  if (calendar.unit == Calendar::Unit::day) return first + 1;
  if (calendar.unit == Calendar::Unit::week) return first + 7;
  return absl::CivilMonth(first) + calendar.months;
}

class IanaZone final : public TimeZone {
 public:
  explicit IanaZone(absl::TimeZone zone) : zone_(zone) {}

  [[nodiscard]] std::string name() const override { return zone_.name(); }

  [[nodiscard]] Period period_at(const Calendar& calendar, Micros time) const override {
    absl::CivilDay first = first_day(calendar, absl::ToCivilDay(absl::FromUnixMicros(time), zone_));
    // Where clocks go back across midnight, the date repeats after the next period has begun.
    if (start_of(next_first_day(calendar, first), zone_) <= time)
      first = next_first_day(calendar, first);
    return {.start = start_of(first, zone_),
            .end = start_of(next_first_day(calendar, first), zone_)};
  }

  [[nodiscard]] std::optional<std::int64_t> read_anchor(std::string_view /*text*/) const override {
    return std::nullopt;
  }

 private:
  absl::TimeZone zone_;
};

const TimeZone* kept(absl::TimeZone zone) {
  // Never freed: threads of the library may outlive the end of main.
  static auto& zones = *new std::map<std::string, IanaZone>();
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  return &zones.try_emplace(zone.name(), zone).first->second;
}

}  // namespace

const TimeZone* find_time_zone(const std::string& name) {
  if (absl::EqualsIgnoreCase(name, "UTC")) return kept(absl::UTCTimeZone());
  // Abseil opens any path and remembers every name it was asked for, so only real zones reach it.
  const auto plain = [](char c) {
    return absl::ascii_isalnum(static_cast<unsigned char>(c)) || absl::StrContains("/_+-", c);
  };
  if (!std::ranges::all_of(name, plain) || name.starts_with('/') || absl::StrContains(name, "//") ||
      name == "localtime") {
    return nullptr;
  }
  const char* folder = std::getenv("TZDIR");  // NOLINT(concurrency-mt-unsafe): never set here
  const std::filesystem::path zones = folder != nullptr ? folder : "/usr/share/zoneinfo";
  std::error_code error;
  absl::TimeZone zone;
  if (!is_regular_file(zones / name, error) || !absl::LoadTimeZone(name, &zone)) {
    return nullptr;
  }
  return kept(zone);
}

}  // namespace sluice::detail
