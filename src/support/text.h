#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <string_view>

namespace sluice::detail {

/// Appends `text` with every byte outside [A-Za-z0-9-._~/@] written as %XX. The result is safe in
/// a Redis key or an HTTP header, and different texts stay different.
void append_escaped(std::string& out, std::string_view text);

/// Removes what comes before the first `separator`, or everything, and returns it.
inline std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view first = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), first.size() + 1));
  return first;
}

/// A broken escape stays as it is.
std::string percent_decoded(std::string_view text);

/// `text` in quotes for a message: shortened, and with control characters escaped.
std::string in_quotes(std::string_view text);

bool is_utf8(std::string_view text);

/// The one form of all the texts that differ from `text` only in letter case.
std::string fold_case(std::string_view text);

/// "did you mean ...?" if one of `choices` is close to `word`; otherwise the list of choices.
std::string suggestion(std::string_view word, std::span<const std::string_view> choices);

}  // namespace sluice::detail
