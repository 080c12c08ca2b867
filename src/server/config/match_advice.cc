#include "server/config/match_advice.h"

#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <re2/re2.h>

#include "rules/match_text.h"
#include "rules/route.h"

namespace sluice::server {
namespace {

using detail::MatchSpec;
using MatchKind = MatchSpec::Kind;

constexpr std::string_view kNoWildcard = "* is no wildcard here";

std::string anchored(const std::string& pattern, const MatchSpec& match) {
  const bool may_go_on =
      match.kind == MatchKind::prefix || pattern.ends_with('$') || pattern.ends_with(".*");
  return fmt::format("^{}{}", pattern, may_go_on ? "" : "$");
}

std::string advice_on_regex(const MatchSpec& match) {
  static const RE2 signs(R"(^\^|\$$|[/(]\.[*+]|\.[*+]($|\)|/)|\\[dw.]|\][*+{]|\(.*\|.*\))");
  const std::string& text = match.text;
  if (!RE2::PartialMatch(text, signs) || text.find("*.*") != std::string::npos) return "";
  return advice("it is not read as a regular expression", MatchKind::regex,
                text.starts_with('^') ? text : anchored(text, match));
}

/// A regular expression in which only * is special.
std::string quoted_but_for_stars(const std::string& text) {
  std::string pattern = text;
  static const RE2 special(R"([.+?^$|(){}\[\]\\])");
  RE2::GlobalReplace(&pattern, special, R"(\\\0)");
  return pattern;
}

std::string advice_on_star(const MatchSpec& match) {
  const std::string& text = match.text;
  const std::size_t star = text.find('*');
  if (star == std::string::npos) return "";
  if (text.find_first_not_of('*') == std::string::npos)
    return fmt::format("{}; to match everything, remove the condition", kNoWildcard);
  if (text.find_first_not_of('*', star) == std::string::npos)
    return advice(kNoWildcard, MatchKind::prefix, text.substr(0, star));
  return advice(
      kNoWildcard, MatchKind::regex,
      anchored(absl::StrReplaceAll(quoted_but_for_stars(text), {{"**", ".*"}, {"*", ".*"}}),
               match));
}

}  // namespace

std::string advice(std::string_view cause, MatchKind kind, std::string text) {
  return fmt::format("{}; write {}", cause,
                     match_text(MatchSpec{.kind = kind, .text = std::move(text)}));
}

std::string advice_on_list(const std::string& text, const char* separators) {
  MatchSpec list{.kind = MatchKind::any_of};
  for (const absl::string_view item :
       absl::StrSplit(text, absl::ByAnyChar(separators), absl::SkipEmpty()))
    list.parts.push_back({.text = std::string(item)});
  return list.parts.size() > 1 ? "it is one value; write " + match_text(list) : "";
}

std::string advice_on_pattern(const MatchSpec& match) {
  const std::string found = advice_on_regex(match);
  return found.empty() ? advice_on_star(match) : found;
}

std::string advice_on_path_pattern(const MatchSpec& match) {
  static const RE2 rest_of_path(R"(\{(\*\w*|\w+\.\.\.)\}$)");
  static const RE2 name(R"(\{[^/{}]+\}|(/)(?::[A-Za-z_]\w*|<[^/<>]+>|\[[A-Za-z_]\w*\]))");
  if (std::string found = advice_on_regex(match); !found.empty()) return found;
  std::string starred = match.text;
  const bool names_rest = RE2::Replace(&starred, rest_of_path, "**");
  const bool is_open = starred.ends_with('*');
  const bool names_segment = RE2::GlobalReplace(&starred, name, R"(\1*)") > 0;
  const std::size_t star = starred.find('*');
  if (star == std::string::npos) return "";
  const std::string_view cause =
      names_rest || names_segment ? "a name is no wildcard here" : kNoWildcard;
  if (is_open && starred.find_first_not_of('*', star) == std::string::npos && star > 0)
    return advice(cause, MatchKind::prefix, starred.substr(0, star));
  if (!starred.starts_with('/')) return advice_on_star(match);
  if (!is_open && match.kind == MatchKind::equals && detail::find_route_fault(starred).empty())
    return advice(cause, MatchKind::route, starred);
  if (is_open && !starred.ends_with("**")) starred += '*';
  return advice(
      cause, MatchKind::regex,
      anchored(absl::StrReplaceAll(quoted_but_for_stars(starred), {{"**", ".*"}, {"*", "[^/]+"}}),
               match));
}

}  // namespace sluice::server
