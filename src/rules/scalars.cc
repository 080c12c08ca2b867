#include "rules/scalars.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>
#include <re2/re2.h>

#include <array>
#include <stdexcept>

#include "support/text.h"

namespace sluice::detail {
namespace {

constexpr Amount kTooLarge = kMaxAmount + 1;

[[noreturn]] void refuse(std::string_view text, std::string_view advice) {
  throw std::invalid_argument(fmt::format("{} {}", in_quotes(text), advice));
}

/// whole.fraction x 10^exponent x factor, without floating point, and at most `ceiling`. Nothing if
/// that is not whole.
std::optional<Amount> exact_product(const std::string& whole, const std::string& fraction,
                                    int exponent, std::int64_t factor, Amount ceiling = kTooLarge) {
  Wide value = 0;
  for (const char digit : whole + fraction) value = (value * 10) + (digit - '0');
  value *= factor;
  for (exponent -= static_cast<int>(fraction.size()); exponent < 0; ++exponent) {
    if (value % 10 != 0) return std::nullopt;
    value /= 10;
  }
  for (; exponent > 0 && value < ceiling; --exponent) value *= 10;
  return static_cast<Amount>(std::min<Wide>(value, ceiling));
}

/// The number in "$5", "US$ 5" or "5 €". Nothing if the text has no currency sign.
std::optional<std::string> beside_currency_sign(std::string_view text) {
  static const RE2 before(R"([\s\p{Zs}]*[A-Z]{0,2}\p{Sc}[\s\p{Zs}]*(.*?)[\s\p{Zs}]*)");
  static const RE2 after(R"([\s\p{Zs}]*(.*?)[\s\p{Zs}]*\p{Sc}[\s\p{Zs}]*)");
  std::string number;
  if (RE2::FullMatch(text, before, &number) || RE2::FullMatch(text, after, &number)) return number;
  return std::nullopt;
}

/// A decimal number times 10^places, and at most `ceiling`. Nothing unless that is whole.
std::optional<Amount> shifted_decimal(const std::string& text, int places, Amount ceiling) {
  static const RE2 number(R"(\s*\+?(\d{0,18})(?:\.(\d{1,18}))?(?:[eE]([+-]?\d{1,2}))?\s*)");
  std::string whole;
  std::string fraction;
  std::string exponent;
  if (!RE2::FullMatch(absl::StrReplaceAll(text, {{"_", ""}}), number, &whole, &fraction,
                      &exponent) ||
      (whole.empty() && fraction.empty()))
    return std::nullopt;
  return exact_product(whole, fraction, places + (exponent.empty() ? 0 : std::stoi(exponent)), 1,
                       ceiling);
}

struct TimeUnit {
  RE2 spellings;
  std::chrono::milliseconds length;
  Calendar::Unit calendar = Calendar::Unit::none;
};

const TimeUnit& find_time_unit(const std::string& word, std::string_view text) {
  using namespace std::chrono;
  static const std::array<TimeUnit, 7> kUnits = {{
      {"ms|msecs?|millis|milliseconds?", milliseconds(1)},
      {"s|secs?|seconds?", seconds(1)},
      {"m|mins?|minutes?", minutes(1)},
      {"h|hrs?|hours?", hours(1)},
      {"d|days?", days(1), Calendar::Unit::day},
      {"w|wks?|weeks?", weeks(1), Calendar::Unit::week},
      {"mo|months?", kUsualMonth, Calendar::Unit::month},
  }};
  if (word == "M") refuse(text, "could mean minutes or months; write m or mo");
  for (const TimeUnit& unit : kUnits) {
    if (RE2::FullMatch(absl::AsciiStrToLower(word), unit.spellings)) return unit;
  }
  refuse(text, "has an unknown unit; use ms, s, m, h, d, w or mo");
}

}  // namespace

std::string as_keyword(std::string_view text) {
  const std::string lower = absl::AsciiStrToLower(std::string(text));
  return absl::StrReplaceAll(absl::StripAsciiWhitespace(lower), {{"-", "_"}, {" ", "_"}});
}

Amount parse_amount(std::string_view text) {
  static const RE2 number(R"(\s*\+?(\d{1,24})(?:\.(\d{1,12}))?(?:[eE]\+?(\d{1,2}))?\s*)");
  static const RE2 grouped(R"(\s*[1-9]\d{0,2}([,.' ]\d{3})+\s*)");
  if (RE2::FullMatch(text, grouped)) {
    refuse(text, "could be a fraction or have thousands separators; write only the digits");
  }
  std::string whole;
  std::string fraction;
  std::string exponent;
  if (RE2::FullMatch(absl::StrReplaceAll(std::string(text), {{"_", ""}}), number, &whole, &fraction,
                     &exponent)) {
    if (const auto value = exact_product(whole, fraction, std::stoi("0" + exponent), 1)) {
      return *value;
    }
  }
  refuse(text, "is not a whole number from 0 to 10^15; write it like 100");
}

bool has_currency_sign(std::string_view text) { return beside_currency_sign(text).has_value(); }

Amount parse_amount_of(std::string_view unit, std::string_view text) {
  const std::optional<std::string> number = beside_currency_sign(text);
  if (!number) return parse_amount(text);
  if (unit != kMoney) refuse(text, "has a currency sign, so the rule needs unit: money");
  // Dollars and pounds are written with a decimal point. Others may have points between thousands.
  static const RE2 grouped(R"([1-9]\d{0,2}([,.' ]\d{3})+([.,]\d+)?)");
  static const RE2 surely_decimal(R"(\s*[$£]\d+\.\d+\s*)");
  if (RE2::FullMatch(*number, grouped) && !RE2::FullMatch(text, surely_decimal))
    refuse(text, "could be a fraction or have thousands separators; write it like $1500 or $1.50");
  if (const auto millionths = shifted_decimal(*number, 6, kTooLarge)) return *millionths;
  refuse(text, "is not an amount of money with up to 6 decimals; write it like $500 or $0.25");
}

std::int64_t parse_price(std::string_view text) {
  constexpr std::int64_t kHighest = 1'000'000 * kPriceScale;
  const std::string number = beside_currency_sign(text).value_or(std::string(text));
  if (number.starts_with('-') || text.starts_with('-')) refuse(text, "is negative");
  const std::optional<std::int64_t> price = shifted_decimal(number, 12, kHighest + 1);
  if (!price) refuse(text, "is not a price with up to 12 decimals; write it like 2.5");
  if (*price > kHighest) refuse(text, "is more than 1000000");
  return *price;
}

double parse_weight(std::string_view text) {
  static const RE2 number(R"(\s*\+?(\d{1,12}|\d{0,12}\.\d{1,12})\s*)");
  double weight = 0;
  if (!RE2::FullMatch(text, number, &weight))
    refuse(text, "is not a weight; write a number above 0, like 3 or 0.5");
  return weight;
}

double parse_fraction(std::string_view text) {
  static const RE2 number(R"(\s*(\d{1,12}|\d{0,12}\.\d{1,12})\s*(%?)\s*)");
  double value = 0;
  std::string percent;
  if (!RE2::FullMatch(text, number, &value, &percent) || (percent.empty() && value >= 1))
    refuse(text, "is not a part of the limit; write it like 10%");
  return percent.empty() ? value : value / 100;
}

bool parse_flag(std::string_view text) {
  const std::string word = as_keyword(text);
  if (word == "true" || word == "yes" || word == "on") return true;
  if (word == "false" || word == "no" || word == "off") return false;
  refuse(text, "is neither true nor false");
}

WindowSpec parse_window(std::string_view text) {
  static const RE2 term(R"(\s*(\d{1,16})(?:\.(\d{1,9}))?\s*([A-Za-z]+)\s*)");
  static const RE2 terms("(?:" + term.pattern() + "){1,6}");
  if (!RE2::FullMatch(text, terms)) {
    refuse(text, "is not a duration; give a number and a unit, like 500ms, 30s, 1m, 1h or 1d");
  }
  WindowSpec window;
  re2::StringPiece rest(text.data(), text.size());
  std::string whole;
  std::string fraction;
  std::string word;
  for (bool first = true; RE2::Consume(&rest, term, &whole, &fraction, &word); first = false) {
    const TimeUnit& unit = find_time_unit(word, text);
    const std::optional<Amount> length = exact_product(whole, fraction, 0, unit.length.count());
    if (!length) refuse(text, "is not a whole number of milliseconds");
    window.length += std::chrono::milliseconds(*length);
    const bool alone = first && rest.empty();
    if (unit.calendar == Calendar::Unit::month) {
      if (!alone || !fraction.empty()) refuse(text, "is not a whole number of months");
      window.unit = unit.calendar;
    } else if (alone && window.length == unit.length) {
      window.unit = unit.calendar;
    }
  }
  return window;
}

std::chrono::milliseconds parse_duration(std::string_view text) {
  if (text == "0") return {};
  const WindowSpec window = parse_window(text);
  if (window.unit == Calendar::Unit::month) refuse(text, "has no fixed length; use days");
  return window.length;
}

}  // namespace sluice::detail
