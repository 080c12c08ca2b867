#include "admin/cells.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <boost/json/parse.hpp>
#include <vector>

#include "admin/fields.h"
#include "support/text.h"

namespace sluice::admin {
namespace {

using Escapes = std::vector<std::pair<std::string, std::string>>;

/// The control characters, and those that break a line or change the direction of writing.
Escapes terminal_escapes() {
  Escapes escapes;
  for (const auto& [first, last] :
       {std::pair(0, 0x1F), {0x7F, 0x9F}, {0x2028, 0x202E}, {0x2066, 0x2069}}) {
    for (int code = first; code <= last; ++code) {
      const std::string escape = fmt::format("\\u{:04x}", code);
      escapes.emplace_back(text_of(json::parse('"' + escape + '"')), escape);
    }
  }
  return escapes;
}

/// A formula, digits that would lose a zero or be rounded, or what would become a date, a time, a
/// percentage, a sum of money or a truth value.
bool spreadsheet_would_change(std::string_view text) {
  static const RE2 changed(
      R"([-=+@'].*|0\d+|\d{12,}|\d*[.,]\d+|\d+[.,]|[\d.,]+[eE][-+]?\d+|\d+([-/:]\d+){1,2})"
      R"(|\p{Sc} ?[\d.,]+|[\d.,]+ ?(%|\p{Sc})|\([\d.,]+\)|\d{4}-\d\d-\d\d[ T][\d:.]+)"
      R"(|(?i:true|false|[\d:]+ ?[ap]m))"
      R"(|(?i:(\d+[- ]?)?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}[- ]?\d+)"
      R"(|\d+[- ]?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)))");
  return RE2::FullMatch(text, changed);
}

}  // namespace

std::string printable(std::string text) {
  if (std::ranges::all_of(text, absl::ascii_isprint)) return text;
  if (!detail::is_utf8(text)) {
    static const RE2 not_ascii(R"([\x80-\xFF])", RE2::Latin1);
    RE2::GlobalReplace(&text, not_ascii, R"(\\ufffd)");
  }
  static const Escapes escapes = terminal_escapes();
  return absl::StrReplaceAll(text, escapes);
}

std::string json_quoted(std::string_view text) {
  return printable(json::serialize(json::string_view(text)));
}

std::string visible(std::string_view text) {
  std::string shown = printable(std::string(text));
  if (!text.empty() && shown == text && text.front() != '"' && text.front() != ' ' &&
      text.back() != ' ')
    return shown;
  return json_quoted(text);
}

std::string to_cell(std::string_view text) {
  std::string cell = visible(text);
  // Where lists are separated by semicolons, a spreadsheet would start a cell there.
  if (static const RE2 hidden_formula(R"(;[" ]*[-=+@])"); RE2::PartialMatch(text, hidden_formula))
    cell = absl::StrReplaceAll(json_quoted(text), {{";", R"(\u003b)"}});
  if (spreadsheet_would_change(cell)) cell.insert(0, "'");
  if (cell.find_first_of(",;\"") == std::string::npos) return cell;
  return '"' + absl::StrReplaceAll(cell, {{"\"", "\"\""}}) + '"';
}

std::string from_cell(std::string_view cell) {
  if (cell.starts_with('\'')) return std::string(cell.substr(1));
  if (cell.starts_with('"')) {
    boost::system::error_code error;
    if (const json::value text = json::parse(cell, error); !error) return text_of(text);
  }
  return std::string(cell);
}

}  // namespace sluice::admin
