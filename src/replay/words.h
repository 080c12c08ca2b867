#pragma once

#include <algorithm>
#include <string_view>

#include "support/text.h"

// What the readers of text logs share.
namespace sluice::replay {

/// Removes what comes before `separator` and the separator, or everything, and returns the former.
inline std::string_view take_before(std::string_view& rest, std::string_view separator) {
  const std::string_view taken = rest.substr(0, rest.find(separator));
  rest.remove_prefix(std::min(rest.size(), taken.size() + separator.size()));
  return taken;
}

inline std::string_view take_word(std::string_view& rest) { return detail::take_until(rest, ' '); }

inline std::string_view take_quoted(std::string_view& rest) {
  if (!rest.starts_with('"')) return {};
  std::size_t end = 1;
  // Apache writes a quote as \", and nginx as \x22.
  for (; end < rest.size() && rest[end] != '"'; ++end) end += rest[end] == '\\' ? 1U : 0U;
  const std::string_view inside = rest.substr(1, end - 1);
  rest.remove_prefix(std::min(rest.size(), end + 2));
  return inside;
}

/// Either a word or a text in quotes.
inline std::string_view take_field(std::string_view& rest) {
  return rest.starts_with('"') ? take_quoted(rest) : take_word(rest);
}

inline std::string_view without_spaces(std::string_view text) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(' ')));
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

inline std::string_view unless_dash(std::string_view field) { return field == "-" ? "" : field; }

inline bool is_digits(std::string_view word) {
  return !word.empty() && word.find_first_not_of("0123456789") == std::string_view::npos;
}

inline bool is_like_rfc3339(std::string_view word) {
  return word.size() >= 20 && word[4] == '-' && word[10] == 'T' && word[13] == ':';
}

inline bool is_like_address(std::string_view word) {
  int dots = 0;
  int colons = 0;
  bool letters = false;
  for (const char byte : word) {
    dots += byte == '.' ? 1 : 0;
    colons += byte == ':' ? 1 : 0;
    letters = letters || byte > ':';
  }
  return (dots == 3 && !letters) || colons == 7 ||
         (colons > 1 && word.find("::") != std::string_view::npos);
}

}  // namespace sluice::replay
