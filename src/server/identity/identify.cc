#include "server/identity/identify.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>

#include "rules/keys.h"
#include "server/config/jwt.h"
#include "server/http/message.h"
#include "server/identity/addresses.h"
#include "server/identity/targets.h"
#include "support/access.h"
#include "support/crypto.h"

namespace sluice::server {
namespace {

using Kind = AttributeSource::Kind;

/// An application might act on one value while the other is counted, so they must agree.
template <typename Values>
std::optional<typename Values::value_type> only_value(const Values& values, std::string_view name) {
  if (values.empty()) return std::nullopt;
  if (std::ranges::count(values, values.front()) != std::ssize(values)) {
    throw Refusal(400, std::string(name) + " is given more than once, with different values",
                  std::string(name));
  }
  return values.front();
}

using HeaderValues = absl::InlinedVector<std::string_view, 2>;

template <typename Names>
HeaderValues credentials_in(const Head& head, const Names& headers) {
  HeaderValues found;
  for (const auto& header : headers) {
    for (const std::string_view value : head.all(header)) {
      if (!value.empty()) found.push_back(without_bearer(value));
    }
  }
  return found;
}

void drop(HeaderValues& values, std::optional<std::string_view> unwanted) {
  values.erase(std::ranges::remove(values, unwanted).begin(), values.end());
}

/// The other headers may hold a JWT, or a credential of the application's own.
std::optional<std::string_view> find_key(const Head& head, const ApiKeys& keys,
                                         std::optional<std::string_view> token) {
  const auto is_known = [&](std::string_view value) { return keys.find(value) != nullptr; };
  HeaderValues given = credentials_in(head, keys.headers);
  if (given.empty() && keys.headers.size() > 1) {
    given = credentials_in(head, std::array{kGoogleKeyHeader});
    // Where a request can pass without a known key, an unknown one here is the upstream's business.
    if ((token || !keys.required) && std::ranges::none_of(given, is_known)) return std::nullopt;
  }
  if (given.size() > 1) {
    HeaderValues known;
    std::ranges::copy_if(given, std::back_inserter(known), is_known);
    if (!known.empty()) return only_value(known, "the credential");
    drop(given, token);
  }
  return given.empty() ? std::nullopt : std::optional(given.front());
}

bool is_preflight(const ClientRequest& request) {
  return request.via == "auth" && request.method == "OPTIONS" &&
         request.head.find("Access-Control-Request-Method");
}

std::vector<std::string> cookie_values(const Head& head, std::string_view name) {
  std::vector<std::string> values;
  for (std::string_view line : head.all("Cookie")) {
    while (!line.empty()) {
      std::string_view pair = take_until(line, ';');
      if (trimmed(take_until(pair, '=')) != name) continue;
      pair = trimmed(pair);
      if (pair.size() >= 2 && pair.starts_with('"') && pair.ends_with('"'))
        pair = pair.substr(1, pair.size() - 2);
      values.push_back(percent_decoded(pair));
    }
  }
  return values;
}

std::optional<std::string> path_value(const AttributeSource& source, std::string_view path) {
  std::string_view value;
  path.remove_prefix(1);
  for (std::size_t i = 0; i < source.segments.size(); ++i) {
    const std::string_view segment = take_until(path, '/');
    if (segment.empty() || (source.segments[i] != "*" && source.segments[i] != segment))
      return std::nullopt;
    if (i == source.captured) value = segment;
  }
  return std::string(value);
}

std::optional<std::string> value_of(const AttributeSource& source, const ClientRequest& request,
                                    std::string_view path, const boost::json::object& claims) {
  switch (source.kind) {
    case Kind::header:
      return std::optional<std::string>(only_value(request.head.all(source.name), source.name));
    case Kind::query:
      return only_value(query_values(request.target, source.name), source.name);
    case Kind::cookie:
      return only_value(cookie_values(request.head, source.name), source.name);
    case Kind::path:
      return path_value(source, path);
    case Kind::claim:
      break;
  }
  return find_claim(claims, source.name);
}

void set_declared(Attributes& attributes, const AttributeSource& source, std::string_view value) {
  // Spelling the scheme another way must not make another credential.
  const std::string_view text = source.kind == Kind::header ? without_bearer(value) : value;
  attributes.set(source.attribute,
                 source.secret ? absl::BytesToHexString(detail::sha256(text)) : std::string(text));
}

bool looks_like_sha256(std::string_view value) {
  return value.size() == 64 &&
         value.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

void set_target(Attributes& attributes, std::string_view target, const Config& config) {
  set_path(attributes, normal_path(target), config);
  for (const AttributeSource& source : config.sources) {
    if (source.kind != Kind::query) continue;
    for (const std::string& value : query_values(target, source.name))
      set_declared(attributes, source, value);
  }
}

/// Sets what a key grants, and returns a token's claims. Every credential given must be good.
boost::json::object authenticate(const ClientRequest& request, const Config& config,
                                 Attributes& attributes) {
  const auto token =
      config.jwt
          ? only_value(credentials_in(request.head, std::array{config.jwt->header}), "the token")
          : std::nullopt;
  const auto key = config.api_keys ? find_key(request.head, *config.api_keys, token) : std::nullopt;
  // A browser never sends a credential with a preflight.
  if (!key && !token && config.requires_credential && !is_preflight(request))
    throw Refusal(401, "a credential is missing");
  const ApiKeys::Grants* const grants = key ? config.api_keys->find(*key) : nullptr;
  if (grants != nullptr) {
    attributes.set("api_key", *key);
    for (const auto& [name, value] : *grants) attributes.set(name, value);
  } else if (key && key != token) {
    throw Refusal(401, "the API key is unknown");
  }
  if (!token || (grants != nullptr && key == token)) return {};
  return config.jwt->verify(*token, std::chrono::system_clock::now());
}

}  // namespace

std::string_view without_bearer(std::string_view value) {
  constexpr std::size_t kScheme = 6;
  const bool bearer = equal_ignoring_case(value.substr(0, kScheme), "bearer") &&
                      value.find_first_of(" \t") == kScheme;
  return bearer ? trimmed(value.substr(kScheme)) : value;
}

HeaderValues presented_keys(const Head& head) {
  HeaderValues found = credentials_in(head, kKeyHeaders);
  std::ranges::copy(credentials_in(head, std::array{kGoogleKeyHeader}), std::back_inserter(found));
  return found;
}

std::optional<std::string_view> presented_key(const Head& head, const Config& config) {
  HeaderValues found = credentials_in(head, kKeyHeaders);
  if (found.empty()) found = presented_keys(head);
  if (config.jwt && found.size() > 1)
    drop(found, only_value(credentials_in(head, std::array{config.jwt->header}), "the token"));
  return only_value(found, "the credential");
}

Attributes identify(const ClientRequest& request, const Config& config) {
  Attributes attributes;
  detail::Access::data(attributes).reserve(8);
  const std::string path = normal_path(request.target);
  set_address(attributes, request.address, config.ipv6_prefix);
  attributes.set("via", request.via)
      .set("method", absl::AsciiStrToUpper(std::string(request.method)))
      .set("host", normal_host(request.host))
      .set("path", path);
  const boost::json::object claims = authenticate(request, config, attributes);
  for (const AttributeSource& source : config.sources) {
    const std::optional<std::string> value = value_of(source, request, path, claims);
    if (value) set_declared(attributes, source, *value);
  }
  return attributes;
}

void set_path(Attributes& attributes, std::string_view path, const Config& config) {
  attributes.set("path", path);
  for (const AttributeSource& source : config.sources) {
    if (const auto value = source.kind == Kind::path ? path_value(source, path) : std::nullopt)
      set_declared(attributes, source, *value);
  }
}

void digest_secrets(Attributes& attributes, const Config& config) {
  for (const AttributeSource& source : config.sources) {
    const auto value = source.secret ? attributes.find(source.attribute) : std::nullopt;
    if (value && !looks_like_sha256(*value) && !detail::is_shown_digest(*value))
      set_declared(attributes, source, *value);
  }
}

void set_stated(Attributes& attributes, std::string_view name, std::string_view value,
                const Config& config) {
  const auto declared = std::ranges::find(config.sources, name, &AttributeSource::attribute);
  // IPv4 has only one spelling.
  if (const auto address = name == "ip" && value.find(':') != std::string_view::npos
                               ? parse_hop(value)
                               : std::nullopt) {
    set_address(attributes, *address, config.ipv6_prefix);
  } else if (name == "path") {
    set_target(attributes, value, config);
  } else if (name == "host") {
    attributes.set(name, normal_host(value));
  } else if (name == "method") {
    attributes.set(name, absl::AsciiStrToUpper(std::string(value)));
  } else if (declared != config.sources.end()) {
    set_declared(attributes, *declared, value);
  } else {
    attributes.set(name, value);
  }
}

}  // namespace sluice::server
