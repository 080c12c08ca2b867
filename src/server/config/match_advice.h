#pragma once

#include <string>
#include <string_view>

#include "rules/spec.h"

// Recognises a pattern or a list that was written as plain text. Each function returns the cause
// and what to write instead, or nothing.
namespace sluice::server {

/// "CAUSE; write {KIND: TEXT}"
std::string advice(std::string_view cause, detail::MatchSpec::Kind kind, std::string text);

/// For "a, b", "a|b" and the like. Any of `separators` may stand between the items.
std::string advice_on_list(const std::string& text, const char* separators);
/// For a regular expression, or a text with *.
std::string advice_on_pattern(const detail::MatchSpec& match);
/// The same for a path, which may also name its segments, as in /users/{id}.
std::string advice_on_path_pattern(const detail::MatchSpec& match);

}  // namespace sluice::server
