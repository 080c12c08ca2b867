#include "replay/times.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "replay/time_spellings.h"
#include "replay/words.h"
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

/// In seconds. Nothing if the format describes a date.
std::optional<double> epoch_unit(std::string_view format) {
  if (format.empty() || format == "s") return 1;
  if (format == "ms") return 1e-3;
  if (format == "us") return 1e-6;
  if (format == "ns") return 1e-9;
  return std::nullopt;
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

std::optional<absl::Time> TimeReader::try_forms(const std::string& text) {
  for (std::size_t tried = 0; tried < kTimeForms.size(); ++tried) {
    const TimeForm& form = kTimeForms.at(last_form_);
    if (const auto time = parse(text, form.format, form.has_offset)) return time;
    last_form_ = (last_form_ + 1) % kTimeForms.size();
  }
  return std::nullopt;
}

absl::Time TimeReader::read_described(const std::string& text, std::int64_t line) {
  const std::string& format = settings_.format;
  const std::optional<absl::Time> time = parse(text, format, false);
  if (!time) refuse_time(text, "does not match --time-format " + detail::in_quotes(format));
  if (!settings_.zone && format.find_first_of("zs") == std::string::npos && assumed_utc_line_ == 0)
    assumed_utc_line_ = line;
  return *time;
}

absl::Time TimeReader::read_usual(const std::string& text, bool lenient, std::int64_t line) {
  std::optional<absl::Time> time = try_forms(text);
  if (const auto respelled = time ? std::nullopt : in_plain_spelling(text))
    time = try_forms(*respelled);
  if (!time && text.find('/') < 3)
    refuse_time(text,
                "could have the day or the month first; say which, like --time-format '%m/%d/%Y "
                "%H:%M' or '%d/%m/%Y %I:%M:%S %p'");
  if (!time)
    refuse_time(
        text, "is not epoch seconds or like 2026-01-31T09:00:00Z; describe it with --time-format");
  if (kTimeForms.at(last_form_).has_offset || settings_.zone) return *time;
  if (!lenient)
    refuse_time(text, "must come with its offset, like 2026-01-31T09:00:00Z, or with --timezone");
  if (assumed_utc_line_ == 0) assumed_utc_line_ = line;
  return *time;
}

void TimeReader::watch_for_small_numbers(std::string_view text, std::int64_t line) {
  // Epoch seconds have had ten digits since 2001.
  const std::string_view whole = take_before(text, ".");
  only_small_numbers_ = is_digits(whole) && whole.size() < 10 &&
                        text.find_first_not_of('0') == std::string_view::npos;
  if (small_number_line_ != 0 || whole == "0") return;
  small_number_ = whole;
  small_number_line_ = line;
}

detail::Micros TimeReader::read(std::string_view text, bool lenient, std::int64_t line) {
  if (text == last_text_ && last_time_ >= 0) return last_time_;
  const std::string given(text);
  const std::optional<double> unit = epoch_unit(settings_.format);
  std::optional<absl::Time> time = unit ? epoch_time(given, *unit) : read_described(given, line);
  if (!time) time = read_usual(given, lenient, line);
  constexpr std::int64_t kYear2100 = 4'102'444'800;
  if (*time < absl::UnixEpoch() || *time >= absl::FromUnixSeconds(kYear2100)) {
    refuse_time(text,
                "must lie in the years 1970 to 2099; a number counts seconds, not milliseconds, "
                "without --time-format ms");
  }
  if (only_small_numbers_) watch_for_small_numbers(text, line);
  last_text_ = given;
  return last_time_ = absl::ToUnixMicros(*time);
}

std::vector<std::string> TimeReader::notes() const {
  std::vector<std::string> notes;
  if (assumed_utc_line_ != 0) {
    notes.push_back(fmt::format(
        "times without an offset are taken as UTC; --timezone changes that (first on line {})",
        assumed_utc_line_));
  }
  if (settings_.format.empty() && only_small_numbers_ && small_number_line_ != 0) {
    notes.push_back(
        fmt::format("the times are small whole numbers, like {} on line {}, and are taken as "
                    "seconds; for milliseconds, say --time-format ms",
                    small_number_, small_number_line_));
  }
  return notes;
}

std::string time_text(detail::Micros time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E*SZ", absl::FromUnixMicros(time), absl::UTCTimeZone());
}

}  // namespace sluice::replay
