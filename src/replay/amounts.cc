#include "replay/amounts.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>

#include "rules/scalars.h"
#include "wire/requests.h"

namespace sluice::replay {
namespace {

/// Takes out thousands separators where they can be nothing else.
std::string without_grouping(std::string_view text, Commas commas) {
  static const RE2 one_comma(R"(([1-9]\d{0,2},\d{3}))");
  static const RE2 grouped(
      R"(([1-9]\d{0,2}(?:[ '’\x{A0}\x{202F}]\d{3})+)(?:[.,]0+)?)"
      R"(|([1-9]\d{0,2}(?:,\d{2,3})*,\d{3})(?:\.0+)?)"
      R"(|([1-9]\d{0,2}(?:\.\d{3}){2,})|([1-9]\d{0,2}(?:\.\d{3})+),0+|(\d+),00?)");
  static const RE2 separator(R"(\D)");
  std::array<std::string, 5> forms;
  const bool ambiguous = commas == Commas::may_be_decimal && RE2::FullMatch(text, one_comma);
  if (ambiguous ||
      !RE2::FullMatch(text, grouped, forms.data(), &forms[1], &forms[2], &forms[3], &forms[4]))
    return std::string(text);
  std::string digits = std::ranges::max(forms);
  RE2::GlobalReplace(&digits, separator, "");
  return digits;
}

}  // namespace

detail::Amount read_logged_cost(std::string_view unit, std::string_view text, Commas commas) {
  try {
    if (text.find_first_not_of("0123456789") == std::string_view::npos)
      return detail::parse_amount(text);
    return detail::parse_amount_of(unit, without_grouping(text, commas));
  } catch (const std::invalid_argument& error) {
    throw wire::BadRequest("cost", fmt::format("cost.{}: {}", unit, error.what()));
  }
}

}  // namespace sluice::replay
