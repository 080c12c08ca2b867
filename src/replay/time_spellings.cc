#include "replay/time_spellings.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>

namespace sluice::replay {
namespace {

/// From 1, or 0 if it is no month.
int month_number(const std::string& word) {
  constexpr auto kMonths = std::to_array<std::string_view>(
      {"january", "february", "march", "april", "may", "june", "july", "august", "september",
       "october", "november", "december"});
  if (absl::ascii_isdigit(static_cast<unsigned char>(word.front()))) return std::stoi(word);
  for (int number = 1; const std::string_view month : kMonths) {
    if (month.starts_with(word)) return number;
    ++number;
  }
  return 0;
}

std::optional<std::string> plain_date(const std::string& text) {
  static const RE2 day_first(R"((\d\d?)(?:st|nd|rd|th|\.)?[ /-]*([a-z]{3,9})\.?[ ,/-]*(\d{4}))");
  static const RE2 month_first(R"(([a-z]{3,9})\.?[ /-]+(\d\d?)(?:st|nd|rd|th)?[ ,/-]+(\d{4}))");
  static const RE2 year_first(R"((\d{4})[ ./-](\d\d?|[a-z]{3,9})[ ./-](\d\d?))");
  int year = 0;
  std::string month;
  int day = 0;
  if (!RE2::FullMatch(text, day_first, &day, &month, &year) &&
      !RE2::FullMatch(text, month_first, &month, &day, &year) &&
      !RE2::FullMatch(text, year_first, &year, &month, &day))
    return std::nullopt;
  return fmt::format("{:04}-{:02}-{:02}", year, month_number(month), day);
}

}  // namespace

void add_time_field(std::string& time, std::string_view value) {
  const auto is_clock = [](std::string_view text) { return text.find(':') < 3; };
  const auto is_date = [](std::string_view text) {
    return text.find(':') == std::string_view::npos &&
           (text.size() <= 10 || std::ranges::count_if(text, absl::ascii_isalpha) >= 3);
  };
  if (time.empty() || (is_date(time) && !value.empty() && !is_clock(value) && !is_date(value))) {
    time = value;
  } else if (is_date(time) &&
             (is_clock(value) || (time.size() == 8 && !value.empty() && value.size() <= 6))) {
    time.append(" ").append(value);
  } else if (is_clock(time) && is_date(value)) {
    time = fmt::format("{} {}", value, time);
  }
}

std::optional<std::string> in_plain_spelling(std::string_view text) {
  static const RE2 parts(
      R"((?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[., ]+)?(.+?)(?:[ ,:@t]|at)+)"
      R"((\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))?[ \x{A0}\x{202F}]*(?:([ap])\.?m\.?)?)"
      R"( *(utc|gmt|ut|z)? *([+-]\d\d(?::?\d\d)?)?(?: [a-z]{3,5}| \(.*\))?( \d{4})?)");
  static const RE2 zone_by_name(R"(.* (?:[a-z]{3,5}|\(.*\))(?: \d{4})?)");
  const std::string lower = absl::AsciiStrToLower(std::string(text));
  std::string date;
  int hour = 0;
  std::string minute;
  std::string second;
  std::string half;
  std::string utc;
  std::string offset;
  std::string late_year;
  if (!RE2::FullMatch(lower, parts, &date, &hour, &minute, &second, &half, &utc, &offset,
                      &late_year))
    return std::nullopt;
  // A name like CST or IST stands for several zones.
  if (utc.empty() && offset.empty() && RE2::FullMatch(lower, zone_by_name)) return std::nullopt;
  const std::optional<std::string> day = plain_date(date + late_year);
  if (!day || (!half.empty() && hour > 12)) return std::nullopt;
  if (!half.empty()) hour = (hour % 12) + (half == "p" ? 12 : 0);
  if (offset.empty() && !utc.empty()) offset = "+00:00";
  std::ranges::replace(second, ',', '.');
  return fmt::format("{} {:02}:{}:{}{}{}", *day, hour, minute, second.empty() ? "00" : second,
                     offset.empty() ? "" : " ", offset);
}

}  // namespace sluice::replay
