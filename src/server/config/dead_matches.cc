#include "server/config/dead_matches.h"

#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <re2/re2.h>

#include "rules/keys.h"
#include "rules/match_text.h"
#include "server/forms/addresses.h"
#include "server/forms/targets.h"

// Each function here returns the cause and the advice, or nothing.
namespace sluice::server {
namespace {

using detail::MatchSpec;
using Test = MatchSpec::Kind;

bool has_any(std::string_view text, std::string_view signs) {
  return text.find_first_of(signs) != std::string_view::npos;
}

std::string advice(std::string_view cause, Test kind, std::string text) {
  return fmt::format("{}; write {}", cause,
                     match_text(MatchSpec{.kind = kind, .text = std::move(text)}));
}

/// For "a, b" and "a|b".
std::string advice_on_list(const std::string& text) {
  MatchSpec list{.kind = Test::any_of};
  for (const absl::string_view item :
       absl::StrSplit(text, absl::ByAnyChar(",| "), absl::SkipEmpty()))
    list.parts.push_back({.text = std::string(item)});
  return list.parts.size() > 1 ? "it is one value; write " + match_text(list) : "";
}

std::string advice_on_star(const std::string& text) {
  constexpr std::string_view kCause = "* is no wildcard here";
  const std::size_t star = text.find('*');
  if (star == std::string::npos) return "";
  if (text == "*") return fmt::format("{}; to match everything, remove the condition", kCause);
  if (text.find_first_not_of('*', star) == std::string::npos)
    return advice(kCause, Test::prefix, text.substr(0, star));
  std::string pattern = RE2::QuoteMeta(text);
  RE2::GlobalReplace(&pattern, R"((\\\*)+)", ".*");
  return advice(kCause, Test::regex, fmt::format("^{}$", pattern));
}

std::string advice_on_path(const MatchSpec& match) {
  static const RE2 relative_pattern(R"(^\^\w[^|]*$)");
  static const RE2 named_segment(R"(/(\{[^/]*\}|:[A-Za-z_]\w*|<[^/]*>)(/|$))");
  static const RE2 inner_star(R"((/([^/*]*|\*))+/[^/*]+/?)");
  const std::string& text = match.text;
  if (match.kind == Test::regex && RE2::PartialMatch(text, relative_pattern))
    return advice("a path starts with a slash", Test::regex, "^/" + text.substr(1));
  if ((match.kind != Test::equals && match.kind != Test::prefix) || text.empty()) return "";
  if (text.starts_with('^')) return advice("it is not read as a pattern", Test::regex, text);
  if (text.starts_with('*')) return advice_on_star(text);
  if (!text.starts_with('/'))
    return advice("a path starts with a slash", match.kind, normal_path(text));
  if (has_any(text, "?#")) {
    return advice("a path has no query", match.kind, normal_path(text)) +
           ", and declare the parameter under attributes";
  }
  if (text.find(", /") != std::string::npos || text.find(",/") != std::string::npos)
    return advice_on_list(text);
  if (std::string starred = text; RE2::Replace(&starred, named_segment, R"(/*\2)")) {
    while (RE2::Replace(&starred, named_segment, R"(/*\2)")) {
    }
    return advice("a named segment is no wildcard here", Test::route, starred);
  }
  if (has_any(text, "*") && RE2::FullMatch(text, inner_star))
    return advice("* is no wildcard here", Test::route, text);
  return advice_on_star(text);
}

std::string advice_on_address(const MatchSpec& match) {
  static const RE2 starred(R"(((?:\d+\.){1,3})\*[.*]*)");
  const std::string& text = match.text;
  if (match.kind != Test::equals && match.kind != Test::prefix) return "";
  if (has_any(text, "/") && detail::Network::parse(text))
    return advice("it is a network", Test::cidr, text);
  if (std::string start; RE2::FullMatch(text, starred, &start))
    return advice("* is no wildcard here", Test::prefix, start);
  if (match.kind == Test::prefix || parse_hop(text)) return "";
  const std::string list = advice_on_list(text);
  return list.empty() ? "it is not an address; write one like 192.0.2.1, or {cidr: 192.0.2.0/24}"
                      : list;
}

std::string advice_on_host(const MatchSpec& match) {
  static const RE2 url(R"((?:\w+://)?([^/]*)/?.*)");
  static const RE2 port(R"(([^\[]*):\d*)");
  if (match.kind != Test::equals && match.kind != Test::prefix) return "";
  if (std::string host; has_any(match.text, "/") && RE2::FullMatch(match.text, url, &host))
    return advice("a host has no scheme or path", match.kind, normal_host(host));
  if (std::string host; match.kind == Test::prefix && RE2::FullMatch(match.text, port, &host))
    return advice("a host has no port", Test::equals, host);
  return has_any(match.text, "*") ? advice_on_star(match.text) : advice_on_list(match.text);
}

std::string advice_on_via(const MatchSpec& match) {
  // Callers of the API may state a `via` of their own, so only likely slips are named.
  static const RE2 hook("(?i)hook|gateway|nginx|caddy|traefik|(/v1/|forward_?)auth|auth_request");
  constexpr std::string_view kCause = "Sluice sets via to auth, proxy or envoy";
  if (match.kind != Test::equals) return "";
  if (RE2::FullMatch(match.text, hook)) return advice(kCause, Test::equals, "auth");
  return match.text == "grpc" ? advice(kCause, Test::equals, "envoy") : advice_on_list(match.text);
}

std::string advice_on_group(const MatchSpec& match, int bits) {
  if (match.kind == Test::cidr) return "cidr tests an address; put the condition on ip";
  if (match.kind != Test::equals || parse_group(match.text, bits)) return "";
  return fmt::format("ip_group is an IPv6 network of {} bits; for others, use ip with cidr", bits);
}

std::string advice_on(std::string_view attribute, const MatchSpec& match, const Config& config) {
  const bool is_text = match.kind == Test::equals || match.kind == Test::prefix;
  const bool is_supplied = std::ranges::count(kSupplied, attribute) > 0;
  if (attribute == detail::kIpGroup) return advice_on_group(match, config.ipv6_prefix);
  if (match.kind == Test::cidr && is_supplied && attribute != "ip" && attribute != "host")
    return "cidr tests an address; put the condition on ip";
  if (match.kind == Test::route && is_supplied && attribute != "path")
    return "route tests a path; put the condition on path";
  if (attribute == "path") return advice_on_path(match);
  if (attribute == "ip") return advice_on_address(match);
  if (attribute == "host") return advice_on_host(match);
  if (attribute == "via") return advice_on_via(match);
  if (!is_text || (attribute != "method" && attribute != "model")) return "";
  return has_any(match.text, "*") || attribute == "model" ? advice_on_star(match.text)
                                                          : advice_on_list(match.text);
}

std::string first_dead(const std::string& attribute, const MatchSpec& match, const Config& config) {
  for (const MatchSpec& part : match.parts) {
    if (std::string found = first_dead(attribute, part, config); !found.empty()) return found;
  }
  if (!match.parts.empty()) return "";
  if (const AttributeSource* source = find_source(config.sources, attribute)) {
    // The text is left out, since it may be part of the secret.
    return source->secret && match.kind != Test::equals
               ? "is secret, so rules see only its hash; test the whole value, or give it secret: "
                 "false"
               : "";
  }
  const std::string cause = advice_on(attribute, match, config);
  return cause.empty() ? "" : fmt::format("{} never matches: {}", match_text(match), cause);
}

}  // namespace

std::string find_dead_match(const detail::ConditionSpec& condition, const Config& config) {
  return first_dead(condition.attribute, condition.match, config);
}

}  // namespace sluice::server
