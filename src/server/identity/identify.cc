#include "server/identity/identify.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>

#include "rules/bounds.h"
#include "server/config/usual_forms.h"
#include "server/forms/addresses.h"
#include "server/forms/targets.h"
#include "server/http/message.h"
#include "server/identity/stated.h"
#include "server/jwt/tokens.h"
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

std::optional<std::string> value_of(const AttributeSource& source, const ClientRequest& request) {
  if (source.kind == Kind::header)
    return std::optional<std::string>(only_value(request.head.all(source.name), source.name));
  if (source.kind == Kind::query)
    return only_value(query_values(request.target, source.name), source.name);
  if (source.kind == Kind::cookie)
    return only_value(cookie_values(request.head, source.name), source.name);
  return std::nullopt;
}

/// Keys get the items of a list in order and joined by commas, and conditions get each.
void set_claim(Attributes& attributes, const AttributeSource& source,
               std::vector<std::string> items, const Config& config) {
  for (std::string& item : items) item = declared_value(source, item);
  std::ranges::sort(items);
  items.erase(std::ranges::unique(items).begin(), items.end());
  if (items.size() == 1) attributes.set(source.attribute, items.front());
  // A list is no limit, so the rule's own applies.
  if (items.size() <= 1 || config.number_attributes.contains(source.attribute)) return;
  const std::string joined = absl::StrJoin(items, ",");
  attributes.set(source.attribute,
                 joined.size() <= detail::kMaxValueBytes ? joined : detail::digest(joined));
  add_items(attributes, source.attribute, items);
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
  detail::Access::extras(attributes).has_usual_forms = true;
  set_address(attributes, request.address, config.ipv6_prefix);
  attributes.set("via", request.via)
      .set("method", absl::AsciiStrToUpper(std::string(request.method)))
      .set("host", normal_host(request.host));
  set_path(attributes, normal_path(request.target), config);
  const boost::json::object claims = authenticate(request, config, attributes);
  for (const AttributeSource& source : config.sources) {
    if (source.kind == Kind::claim)
      set_claim(attributes, source, find_claim(claims, source.name), config);
    if (const std::optional<std::string> value = value_of(source, request))
      attributes.set(source.attribute, declared_value(source, *value));
  }
  return attributes;
}

}  // namespace sluice::server
