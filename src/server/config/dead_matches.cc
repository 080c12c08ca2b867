#include "server/config/dead_matches.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>
#include <re2/re2.h>

#include "rules/keys.h"
#include "rules/match_text.h"
#include "server/config/match_advice.h"
#include "server/forms/addresses.h"
#include "server/forms/targets.h"
#include "server/http/head.h"

// Each advice_on function returns the cause and what to write instead, or nothing.
namespace sluice::server {
namespace {

using detail::MatchSpec;
using MatchKind = MatchSpec::Kind;

constexpr const char* kCidrNeedsIp = "cidr tests an address; put the condition on ip";

bool has_any(std::string_view text, std::string_view signs) {
  return text.find_first_of(signs) != std::string_view::npos;
}

std::string advice_on_path_regex(const std::string& pattern) {
  static const RE2 url(R"(\^https?\??:\\?/\\?/[^/]*?(\\?/.*))");
  static const RE2 relative(R"(\^\w[^|]*)");
  static const RE2 in_slashes(R"(/(\^.*)/[gi]*)");
  static const RE2 query(R"((\\\?|\[\?&\])\w+=)");
  // An escaped slash or percent sign can be in a path.
  static const RE2 escape(R"(%([013-7C-Fc-f][[:xdigit:]]|2[0-46-9A-Ea-e]))");
  std::string rest;
  if (RE2::FullMatch(pattern, url, &rest))
    return advice("a path has no scheme or host", MatchKind::regex, "^" + rest);
  if (RE2::FullMatch(pattern, relative))
    return advice("a path starts with a slash", MatchKind::regex, "^/" + pattern.substr(1));
  if (RE2::FullMatch(pattern, in_slashes, &rest))
    return advice("a pattern has no slashes around it", MatchKind::regex, rest);
  if (has_any(pattern, "|")) return "";
  if (RE2::PartialMatch(pattern, query))
    return "a path has no query; declare the parameter under attributes, and test that";
  return RE2::PartialMatch(pattern, escape)
             ? "a path is decoded; write the character, not its % escape"
             : "";
}

std::string advice_on_path(const MatchSpec& match) {
  static const RE2 after_method("[A-Z]+ +(/.*)");
  static const RE2 after_host(R"((?:\w+://[^/]*|[\w-]+(?:\.[\w-]+)*\.[a-z]{2,}(?::\d+)?)(/.*))");
  static const RE2 several(R"((, *|\|)/)");
  const std::string& text = match.text;
  if (std::string path; RE2::FullMatch(text, after_method, &path))
    return advice("a path has no method", match.kind, path) + ", and a condition on method";
  if (std::string path; RE2::FullMatch(text, after_host, &path))
    return advice("a path has no host", match.kind, path) + ", and a condition on host";
  if (text.find_first_of("/*^") != 0) {
    const MatchSpec rooted{.kind = match.kind, .text = "/" + text};
    const std::string more = advice_on_path_pattern(rooted);
    return more.empty() ? advice("a path starts with a slash", match.kind, normal_path(text))
                        : more;
  }
  if (!has_any(text, "(^$") && RE2::PartialMatch(text, several)) return advice_on_list(text, ",| ");
  if (std::string found = advice_on_path_pattern(match); !found.empty()) return found;
  if (has_any(text, "?#")) {
    return advice("a path has no query", match.kind, normal_path(text)) +
           ", and declare the parameter under attributes";
  }
  if (match.usual.empty() && (text.ends_with("//") || text.ends_with("/./")))
    return advice("a path has single slashes", match.kind, normal_path(text));
  return "";
}

std::string advice_on_address(const MatchSpec& match) {
  static const RE2 starred(R"(((?:\d+\.){1,3})\*[.*]*)");
  static const RE2 long_form(R"((?i)(^|:)0[[:xdigit:]]|^::ffff:)");
  const std::string& text = match.text;
  if (has_any(text, "/") && detail::Network::parse(text))
    return advice("it is a network", MatchKind::cidr, text);
  if (std::string start; RE2::FullMatch(text, starred, &start))
    return advice("* is no wildcard here", MatchKind::prefix, start);
  if (match.kind == MatchKind::prefix) {
    return has_any(text, ":") && RE2::PartialMatch(text, long_form)
               ? "an address is in its shortest form; write the network, like {cidr: 2001:db8::/32}"
               : "";
  }
  if (parse_hop(text)) return "";
  const std::string list = advice_on_list(text, ",| ");
  return list.empty() ? "it is not an address; write one like 192.0.2.1, or {cidr: 192.0.2.0/24}"
                      : list;
}

std::string advice_on_host(const MatchSpec& match) {
  static const RE2 url(R"((?:\w+://)?([^/]*)/.*|\w+://([^/]*))");
  static const RE2 port(R"((\[.*\]|[^:\[]*):\d*)");
  const std::string& text = match.text;
  std::string host;
  if (std::string bare; RE2::FullMatch(text, url, &host, &bare))
    return advice("a host has no scheme or path", match.kind,
                  normal_host(host.empty() ? bare : host));
  if (std::string found = advice_on_pattern(match); !found.empty()) return found;
  if (text.starts_with('.')) return advice_on_pattern({.text = "*" + text});
  if ((match.usual.empty() || match.kind == MatchKind::prefix) && RE2::FullMatch(text, port, &host))
    return advice("a host has no port", MatchKind::equals, host) + " if you mean all its ports";
  if (!std::ranges::all_of(text, absl::ascii_isascii))
    return "clients send such a name in its ASCII form; write that, like xn--bcher-kva.example";
  return advice_on_list(text, ",| ");
}

std::string advice_on_method(const MatchSpec& match) {
  static constexpr detail::Words<7> kCommon = {"GET",    "POST", "PUT",    "PATCH",
                                               "DELETE", "HEAD", "OPTIONS"};
  static const RE2 one_word("[A-Z][A-Z_-]*");
  const std::string text = absl::AsciiStrToUpper(match.text);
  if (text == "ANY" || text == "ALL") return "to match every method, remove the condition";
  if (text.starts_with('!'))
    return fmt::format("write {{not: {}}}", detail::in_quotes(text.substr(1)));
  if (std::string found = advice_on_pattern(match); !found.empty()) return found;
  if (std::string found = advice_on_list(text, ",|/; "); !found.empty()) return found;
  if (!RE2::FullMatch(text, one_word)) return "it is not a method; write one like POST";
  // Any word can be a method, so only a common one with its letters mixed up is named.
  const auto* const meant = std::ranges::find_if(
      kCommon, [&](std::string_view method) { return std::ranges::is_permutation(method, text); });
  return meant == kCommon.end() || *meant == text
             ? ""
             : advice("it is misspelt", MatchKind::equals, std::string(*meant));
}

std::string advice_on_via(const MatchSpec& match) {
  // Callers of the API may state a `via` of their own, so only likely slips are named.
  static const RE2 hook("(?i)hook|gateway|nginx|caddy|traefik|(/v1/|forward_?)auth|auth_request");
  constexpr std::string_view kCause = "Sluice sets via to auth, proxy or envoy";
  if (RE2::FullMatch(match.text, hook)) return advice(kCause, MatchKind::equals, "auth");
  return match.text == "grpc" ? advice(kCause, MatchKind::equals, "envoy")
                              : advice_on_list(match.text, ",| ");
}

std::string advice_on_group(const MatchSpec& match, int bits) {
  if (match.kind == MatchKind::cidr) return kCidrNeedsIp;
  if (match.kind != MatchKind::equals || parse_group(match.text, bits)) return "";
  return fmt::format("ip_group is an IPv6 network of {} bits; for others, use ip with cidr", bits);
}

/// For `equals` and `prefix`.
std::string advice_on_text(std::string_view attribute, const MatchSpec& match) {
  if (match.text.empty()) {
    const bool may_be_empty =
        match.kind == MatchKind::prefix || attribute == "host" || attribute == "model";
    return may_be_empty ? "" : "it is never empty; give a value";
  }
  if (const std::string_view inner = trimmed(match.text); inner != match.text)
    return advice("it has a space at one end", match.kind, std::string(inner));
  if (attribute == "path") return advice_on_path(match);
  if (attribute == "ip") return advice_on_address(match);
  if (attribute == "host") return advice_on_host(match);
  if (attribute == "method") return advice_on_method(match);
  if (attribute == "via") return advice_on_via(match);
  const std::string found = advice_on_pattern(match);
  return found.empty() && has_any(match.text, ",|") ? advice_on_list(match.text, ",| ") : found;
}

std::string advice_on_supplied(std::string_view attribute, const MatchSpec& match,
                               const Config& config) {
  static const RE2 port(R"(^[^|\[]*:(\d|\\d))");
  if (attribute == detail::kIpGroup) return advice_on_group(match, config.ipv6_prefix);
  if (match.kind == MatchKind::cidr)
    return attribute == "ip" || attribute == "host" ? "" : kCidrNeedsIp;
  if (match.kind == MatchKind::route)
    return attribute == "path" ? "" : "route tests a path; put the condition on path";
  if (match.kind != MatchKind::regex) return advice_on_text(attribute, match);
  if (attribute == "host" && match.text.find("(?") == std::string::npos &&
      RE2::PartialMatch(match.text, port))
    return "a host has no port; leave it out";
  return attribute == "path" ? advice_on_path_regex(match.text) : "";
}

/// These may hold any text, and a claim often has a star, as in read:*.
std::string advice_on_declared(const AttributeSource& source, const MatchSpec& match) {
  static const RE2 starred(R"([\w-]*\*)");
  const bool is_starred = source.kind != AttributeSource::Kind::claim &&
                          match.kind == MatchKind::equals && RE2::FullMatch(match.text, starred);
  return is_starred ? advice_on_pattern(match) : "";
}

std::string first_dead(const std::string& attribute, const MatchSpec& match, const Config& config) {
  for (const MatchSpec& part : match.parts) {
    if (std::string found = first_dead(attribute, part, config); !found.empty()) return found;
  }
  if (!match.parts.empty()) return "";
  const AttributeSource* const source = find_source(config.sources, attribute);
  // The text is left out, since it may be part of the secret.
  if (source != nullptr && source->secret && match.kind != MatchKind::equals)
    return "is secret, so rules see only its hash; test the whole value, or give it secret: false";
  std::string cause;
  if (source != nullptr && !source->secret) cause = advice_on_declared(*source, match);
  if (std::ranges::count(kSupplied, attribute) > 0 || (attribute == "model" && source == nullptr))
    cause = advice_on_supplied(attribute, match, config);
  return cause.empty() ? "" : fmt::format("{} never matches: {}", match_text(match), cause);
}

}  // namespace

std::string find_dead_match(const detail::ConditionSpec& condition, const Config& config) {
  return first_dead(condition.attribute, condition.match, config);
}

}  // namespace sluice::server
