#include "replay/times.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "support/text.h"
#include "wire/requests.h"

namespace sluice::replay {
namespace {

struct TimeForm {
  const char* format;
  bool has_offset;
};

constexpr auto kTimeForms = std::to_array<TimeForm>({{"%d/%b/%Y:%H:%M:%E*S %z", true},
                                                     {"%E4Y-%m-%d%ET%H:%M:%E*S%Ez", true},
                                                     {"%E4Y-%m-%d %H:%M:%E*S %Ez", true},
                                                     {"%E4Y-%m-%d %H:%M:%E*S UTC", true},
                                                     {"%E4Y-%m-%d%ET%H:%M:%E*S", false},
                                                     {"%E4Y-%m-%d %H:%M:%E*S", false},
                                                     {"%E4Y-%m-%d %H:%M", false},
                                                     {"%E4Y/%m/%d %H:%M:%E*S", false},
                                                     {"%E4Y/%m/%d %H:%M", false},
                                                     {"%d.%m.%E4Y %H:%M:%E*S", false},
                                                     {"%d.%m.%E4Y %H:%M", false}});

[[noreturn]] void refuse_time(std::string_view text, std::string_view complaint) {
  throw wire::BadRequest("time", fmt::format("time {} {}", detail::in_quotes(text), complaint));
}

std::optional<absl::Time> epoch_time(std::string text, double unit) {
  std::ranges::replace(text, ',', '.');
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  if (text.find_first_of("eE") < 10)
    refuse_time(text,
                "has lost digits to scientific notation; format the column as a plain number");
  const double bounded = number >= 0 ? std::min(number * unit, 1e12) : -1;
  const double whole = std::floor(bounded);
  return absl::FromUnixMicros((std::llround(whole) * detail::kSecond) +
                              std::llround((bounded - whole) * 1e6));
}

}  // namespace

std::optional<absl::Time> TimeReader::parse(const std::string& text, const std::string& format,
                                            bool has_offset) const {
  absl::Time time;
  const absl::TimeZone zone =
      has_offset ? absl::UTCTimeZone() : settings_.zone.value_or(absl::UTCTimeZone());
  if (!absl::ParseTime(format, text, zone, &time, nullptr)) return std::nullopt;
  // When clocks go back, a local time comes twice. Lines are nearly in order, so take the nearer.
  if (const auto twice = zone.At(absl::ToCivilSecond(time, zone));
      twice.kind == absl::TimeZone::TimeInfo::REPEATED && last_time_ >= 0) {
    const absl::Duration shift = twice.post - twice.pre;
    if (absl::FromUnixMicros(last_time_) - time > shift / 2) time += shift;
  }
  return time;
}

detail::Micros TimeReader::read(std::string_view text, bool lenient) {
  if (text == last_text_ && last_time_ >= 0) return last_time_;
  const std::string given(text);
  const std::string& format = settings_.format;
  const bool described = !format.empty() && format != "ms";
  std::optional<absl::Time> time =
      described ? parse(given, format, false) : epoch_time(given, format == "ms" ? 1e-3 : 1);
  if (described && !time)
    refuse_time(text, "does not match --time-format " + detail::in_quotes(format));
  if (described && !settings_.zone && format.find_first_of("zs") == std::string::npos)
    assumed_utc_ = true;
  for (std::size_t tried = 0; !time && tried < kTimeForms.size(); ++tried) {
    const TimeForm& form = kTimeForms.at(last_form_);
    time = parse(given, form.format, form.has_offset);
    if (!time) {
      last_form_ = (last_form_ + 1) % kTimeForms.size();
    } else if (!form.has_offset && !settings_.zone) {
      if (!lenient)
        refuse_time(text,
                    "must come with its offset, like 2026-01-31T09:00:00Z, or with --timezone");
      assumed_utc_ = true;
    }
  }
  if (!time && text.find('/') < 3)
    refuse_time(text,
                "could have the day or the month first; say which, like --time-format '%m/%d/%Y "
                "%H:%M' or '%d/%m/%Y %I:%M:%S %p'");
  if (!time)
    refuse_time(
        text, "is not epoch seconds or like 2026-01-31T09:00:00Z; describe it with --time-format");
  constexpr std::int64_t kYear2100 = 4'102'444'800;
  if (*time < absl::UnixEpoch() || *time >= absl::FromUnixSeconds(kYear2100)) {
    refuse_time(text,
                "must lie in the years 1970 to 2099; a number counts seconds, not milliseconds, "
                "without --time-format ms");
  }
  last_text_ = given;
  return last_time_ = absl::ToUnixMicros(*time);
}

std::string time_text(detail::Micros time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E*SZ", absl::FromUnixMicros(time), absl::UTCTimeZone());
}

}  // namespace sluice::replay
