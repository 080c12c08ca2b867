#include "algorithms/time_zones.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/time/civil_time.h>
#include <absl/time/time.h>
#include <re2/re2.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <mutex>

#include "algorithms/calendar.h"

namespace sluice::detail {
namespace {

constexpr absl::CivilSecond kFirstAnchor(1970);
constexpr absl::CivilSecond kEndOfAnchors(2200);

// A time that daylight saving skips starts at the jump; one that it repeats, the first time.
Micros start_of(absl::CivilSecond time, absl::TimeZone zone) {
  return absl::ToUnixMicros(absl::FromCivil(time, zone));
}

Period days_at(Calendar::Unit unit, Micros time, absl::TimeZone zone) {
  const int length = unit == Calendar::Unit::day ? 1 : 7;
  absl::CivilDay first = absl::ToCivilDay(absl::FromUnixMicros(time), zone);
  if (unit == Calendar::Unit::week) first = absl::PrevWeekday(first + 1, absl::Weekday::monday);
  // Where clocks go back across midnight, the date repeats after the next period has begun.
  if (start_of(first + length, zone) <= time) first += length;
  return {.start = start_of(first, zone), .end = start_of(first + length, zone)};
}

/// The anchor's day and time in another month, or that time on the last day of a shorter one.
absl::CivilSecond in_month(absl::CivilSecond anchor, absl::CivilMonth month) {
  const absl::CivilDay day =
      std::min(absl::CivilDay(month) + (anchor.day() - 1), absl::CivilDay(month + 1) - 1);
  return absl::CivilSecond(day) + (anchor - absl::CivilSecond(absl::CivilDay(anchor)));
}

Period months_at(const Calendar& calendar, Micros time, absl::TimeZone zone) {
  const absl::CivilSecond anchor = kFirstAnchor + calendar.anchor;
  const auto start_in = [&](absl::CivilMonth month) {
    return start_of(in_month(anchor, month), zone);
  };
  const int length = calendar.months;
  absl::CivilMonth first = absl::ToCivilMonth(absl::FromUnixMicros(time), zone);
  first -= (first - absl::CivilMonth(anchor)) % length;
  Period period{.start = start_in(first), .end = start_in(first + length)};
  while (time < period.start) period = {.start = start_in(first -= length), .end = period.start};
  while (time >= period.end)
    period = {.start = period.end, .end = start_in((first += length) + length)};
  return period;
}

/// What the zone's clocks show at the time that `text` gives.
std::optional<absl::CivilSecond> read_local_time(std::string_view text, absl::TimeZone zone) {
  static const RE2 unix_seconds(R"(([1-9]\d{8,9}))");
  static const RE2 iso(R"((?i)(\d{4})-(\d\d)-(\d\d))"
                       R"((?:[T ]([01]\d|2[0-3]):([0-5]\d)(?::([0-5]\d)(?:[.,]\d+)?)?)"
                       R"((Z|[+-]([01]\d|2[0-3])(?::?([0-5]\d))?)?)?)");
  if (std::int64_t seconds = 0; RE2::FullMatch(text, unix_seconds, &seconds))
    return absl::ToCivilSecond(absl::FromUnixSeconds(seconds), zone);

  int year = 0;
  int month = 0;
  int day = 0;
  std::string hour;
  std::string minute;
  std::string second;
  std::string offset;
  std::string offset_hours;
  std::string offset_minutes;
  if (!RE2::FullMatch(text, iso, &year, &month, &day, &hour, &minute, &second, &offset,
                      &offset_hours, &offset_minutes))
    return std::nullopt;
  const auto number = [](const std::string& digits) {
    return digits.empty() ? 0 : std::stoi(digits);
  };
  const absl::CivilSecond given(year, month, day, number(hour), number(minute), number(second));
  // Abseil makes 30 February a day in March.
  if (given.month() != month || given.day() != day) return std::nullopt;
  if (offset.empty()) return given;
  const absl::Duration east =
      (offset.starts_with('-') ? -1 : 1) *
      (absl::Hours(number(offset_hours)) + absl::Minutes(number(offset_minutes)));
  return absl::ToCivilSecond(absl::FromCivil(given, absl::UTCTimeZone()) - east, zone);
}

class IanaZone final : public TimeZone {
 public:
  explicit IanaZone(absl::TimeZone zone) : zone_(zone) {}

  [[nodiscard]] std::string name() const override { return zone_.name(); }

  [[nodiscard]] Period period_at(const Calendar& calendar, Micros time) const override {
    return calendar.unit == Calendar::Unit::month ? months_at(calendar, time, zone_)
                                                  : days_at(calendar.unit, time, zone_);
  }

  [[nodiscard]] std::optional<std::int64_t> read_anchor(std::string_view text) const override {
    const std::optional<absl::CivilSecond> time = read_local_time(text, zone_);
    if (!time || *time < kFirstAnchor || *time >= kEndOfAnchors) return std::nullopt;
    return *time - kFirstAnchor;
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

std::filesystem::path zone_folder() {
  const char* folder = std::getenv("TZDIR");  // NOLINT(concurrency-mt-unsafe): never set here
  return folder != nullptr ? folder : "/usr/share/zoneinfo";
}

}  // namespace

std::optional<std::string> missing_time_zone_data() {
  // Some small images keep the folder, with only UTC in it.
  std::error_code error;
  if (is_directory(zone_folder() / "Europe", error)) return std::nullopt;
  return "there is no time zone data in " + zone_folder().string() +
         "; install tzdata, or set TZDIR to a copy of it";
}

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
  std::error_code error;
  absl::TimeZone zone;
  if (!is_regular_file(zone_folder() / name, error) || !absl::LoadTimeZone(name, &zone)) {
    return nullptr;
  }
  return kept(zone);
}

}  // namespace sluice::detail
