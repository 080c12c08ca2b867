#include "rules/match_text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "support/text.h"

namespace sluice::detail {
namespace {

std::string parts_text(const MatchSpec& match, std::string (*text_of)(const MatchSpec&)) {
  constexpr std::size_t kMostShown = 8;
  std::vector<std::string> texts;
  for (std::size_t i = 0; i < std::min(match.parts.size(), kMostShown); ++i)
    texts.push_back(text_of(match.parts[i]));
  if (match.parts.size() > kMostShown)
    texts.push_back(fmt::format("and {} more", match.parts.size() - kMostShown));
  return fmt::to_string(fmt::join(texts, ", "));
}

std::string without_braces(const MatchSpec& match) {
  using enum MatchSpec::Kind;
  switch (match.kind) {
    case equals:
      return in_quotes(match.text);
    case prefix:
      return "prefix: " + in_quotes(match.text);
    case route:
      return "route: " + in_quotes(match.text);
    case regex:
      return "regex: " + in_quotes(match.text);
    case cidr:
      return "cidr: " + in_quotes(match.text);
    case negate:
      return "not: " + match_text(match.parts.front());
    case any_of:
      return fmt::format("[{}]", parts_text(match, match_text));
    case all_of:
      break;
  }
  return parts_text(match, without_braces);
}

}  // namespace

std::string match_text(const MatchSpec& match) {
  using enum MatchSpec::Kind;
  if (match.kind == all_of && match.parts.size() == 1) return match_text(match.parts.front());
  const std::string text = without_braces(match);
  return match.kind == equals || match.kind == any_of ? text : fmt::format("{{{}}}", text);
}

}  // namespace sluice::detail
