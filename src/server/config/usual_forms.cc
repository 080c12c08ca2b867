#include "server/config/usual_forms.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <re2/re2.h>

#include <algorithm>

#include "rules/keys.h"
#include "server/forms/addresses.h"
#include "server/forms/targets.h"
#include "server/http/head.h"
#include "support/crypto.h"

namespace sluice::server {
namespace {

using Usual = std::optional<std::string>;

bool is_hashed(std::string_view value) {
  return detail::is_shown_digest(value) ||
         (value.size() == 64 &&
          value.find_first_not_of("0123456789abcdef") == std::string_view::npos);
}

Usual usual_case(std::string_view attribute, std::string_view value) {
  if (attribute == "method") return absl::AsciiStrToUpper(std::string(value));
  if (attribute == "host" || attribute == "via" || attribute == "ip" ||
      attribute == detail::kIpGroup)
    return absl::AsciiStrToLower(std::string(value));
  return std::nullopt;
}

Usual usual_path(std::string_view path) {
  if (!path.starts_with('/') || path.find_first_of("?#") != std::string_view::npos)
    return std::nullopt;
  std::string normal = normal_path(path);
  // A path that only climbs back is a probe for that, and does not stand for the home page.
  return normal == "/" && path != "/" ? std::nullopt : Usual(std::move(normal));
}

Usual usual_host(std::string_view host) {
  if (host.find('/') != std::string_view::npos) return std::nullopt;
  const auto address = detail::parse_address(host);
  if (address && host.find(':') != std::string_view::npos)
    return "[" + absl::AsciiStrToLower(std::string(host)) + "]";
  return normal_host(host);
}

bool has_port(const std::string& host) {
  static const RE2 with_port(R"((\[.*\]|[^:]*):\d+)");
  return RE2::FullMatch(host, with_port);
}

Usual usual_prefix(std::string_view attribute, const std::string& start) {
  if (attribute != "path") return usual_case(attribute, start);
  // Resolved, these would cover a whole folder. As written, they match a request that has them.
  static const RE2 leaves_folder(R"((?i)/(\.|%2e){2}/|%2f|%5c|\\|/\.?/$)", RE2::Latin1);
  if (RE2::PartialMatch(start, leaves_folder)) return std::nullopt;
  // The last segment may go on, so "/." must not be resolved.
  Usual path = usual_path(start + 'x');
  if (path) path->pop_back();
  return path;
}

/// A pattern's letters cannot be respelt, so it ignores case where the attribute has only one.
Usual usual_regex(std::string_view attribute, const std::string& pattern) {
  static const RE2 not_literal(R"(\\[pP]\{\w*\}|\\.|\[[^\]]*\]|\(\?[a-zA-Z]+(<\w+>)?)");
  std::string literals = pattern;
  if (usual_case(attribute, "")) RE2::GlobalReplace(&literals, not_literal, "");
  const Usual cased = usual_case(attribute, literals);
  return cased && *cased != literals ? Usual("(?i)" + pattern) : std::nullopt;
}

void add_usual_form(std::string_view attribute, detail::MatchSpec& match,
                    std::span<const AttributeSource> sources, bool is_negated) {
  using enum detail::MatchSpec::Kind;
  Usual usual;
  if (match.kind == equals) usual = usual_value(attribute, match.text, sources);
  if (match.kind == prefix) usual = usual_prefix(attribute, match.text);
  if (match.kind == regex) usual = usual_regex(attribute, match.text);
  if (match.kind == route && attribute == "path") usual = usual_path(match.text);
  // Without its port, it would exempt every port of that host.
  if (is_negated && attribute == "host" && has_port(match.text)) usual.reset();
  if (usual && *usual != match.text) match.usual = std::move(*usual);
  for (detail::MatchSpec& part : match.parts)
    add_usual_form(attribute, part, sources, is_negated != (match.kind == negate));
}

}  // namespace

std::string declared_value(const AttributeSource& source, std::string_view text) {
  // Spelling the scheme another way must not make another credential.
  if (source.kind == AttributeSource::Kind::header) text = without_bearer(text);
  return source.secret ? absl::BytesToHexString(detail::sha256(text)) : std::string(text);
}

Usual usual_value(std::string_view attribute, std::string_view value,
                  std::span<const AttributeSource> sources) {
  if (const AttributeSource* source = find_source(sources, attribute))
    return source->secret && is_hashed(value) ? Usual() : declared_value(*source, value);
  if (detail::is_shown_digest(value)) return std::nullopt;
  if (attribute == "path") return usual_path(value);
  if (attribute == "host") return usual_host(value);
  if (attribute == "api_key") return std::string(without_bearer(value));
  if (attribute != "ip" && attribute != detail::kIpGroup) return usual_case(attribute, value);
  if (const auto address = parse_hop(value)) return address_text(*address);
  const auto network = detail::Network::parse(value);
  return network ? parse_group(value, static_cast<int>(network->bits())) : std::nullopt;
}

void add_usual_forms(std::vector<detail::ConditionSpec>& when,
                     std::span<const AttributeSource> sources) {
  for (detail::ConditionSpec& condition : when)
    add_usual_form(condition.attribute, condition.match, sources, false);
}

}  // namespace sluice::server
