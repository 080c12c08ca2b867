#include "server/jwt/tokens.h"

#include <fmt/format.h>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

#include "support/crypto.h"
#include "wire/json_fields.h"

namespace sluice::server {
namespace {

namespace json = boost::json;

void demand(bool condition, const char* complaint) {
  if (!condition) throw Refusal(401, std::string("the token ") + complaint);
}

json::object decode_part(std::string_view part) {
  boost::system::error_code error;
  json::value value = json::parse(detail::from_base64url(part).value_or(""), error);
  demand(value.is_object(), "is not a JWT");
  return std::move(value.get_object());
}

bool is_among(const json::value& claim, const std::vector<std::string>& accepted) {
  if (claim.is_array())
    return std::ranges::any_of(claim.get_array(),
                               [&](const json::value& item) { return is_among(item, accepted); });
  return claim.is_string() &&
         std::ranges::count(accepted, std::string_view(claim.get_string())) > 0;
}

/// Only `alg` and `kid` are read from the head: a token has no say in where keys come from.
void check_signature(const JwtPolicy& policy, const json::object& head,
                     std::string_view signed_text, std::string_view signature) {
  const SignatureAlgorithm* const algorithm = find_algorithm(wire::text_at(head, "alg"));
  demand(algorithm != nullptr && (policy.algorithm == nullptr || algorithm == policy.algorithm) &&
             !head.contains("crit"),
         "has a wrong algorithm");
  const std::string_view id = wire::text_at(head, "kid");
  bool is_known = false;
  const auto has_signed = [&](const JwtKey& key) {
    if (!id.empty() && !key.id.empty() && key.id != id) return false;
    is_known = is_known || (!id.empty() && key.id == id);
    return std::ranges::count(key.algorithms, algorithm) > 0 &&
           key.key.verifies(*algorithm, signed_text, signature);
  };
  if (std::ranges::any_of(policy.keys, has_signed)) return;
  const std::shared_ptr<const JwtKeys> fetched = policy.fetched ? policy.fetched->get() : nullptr;
  if (fetched && std::ranges::any_of(*fetched, has_signed)) return;
  demand(policy.fetched != nullptr, "has a wrong signature");
  if (!fetched || policy.fetched->is_closed())
    throw UnknownKey(503, "the keys for tokens cannot be fetched at the moment", policy.fetched);
  // An issuer may put a new key under an old kid, so that too is worth a fetch.
  throw UnknownKey(
      401,
      is_known ? "the token has a wrong signature" : "the token was signed with an unknown key",
      policy.fetched);
}

void add_claim_text(const json::value& value, std::vector<std::string>& texts) {
  if (value.is_string()) texts.emplace_back(value.get_string().subview());
  if (value.is_int64() || value.is_uint64() || value.is_bool())
    texts.push_back(json::serialize(value));
  // Some issuers write every number with a fraction, and 1000.0 must read as 1000.
  if (value.is_double()) texts.push_back(fmt::to_string(value.get_double()));
}

}  // namespace

bool UnknownKey::retry(const ExchangePtr& exchange, std::function<void()> again) const {
  return keys->refresh(FetchedKeys::Clock::now(),
                       [exchange, again = std::move(again)] { exchange->run(again); });
}

json::object JwtPolicy::verify(std::string_view token,
                               std::chrono::system_clock::time_point now) const {
  demand(std::ranges::count(token, '.') == 2, "is not a JWT");
  const std::string_view signed_text = token.substr(0, token.rfind('.'));
  const std::string_view encoded = token.substr(signed_text.size() + 1);
  const std::string signature = detail::from_base64url(encoded).value_or("");
  // Base64 has several spellings, and each would be a credential with a counter of its own.
  demand(detail::to_base64url(signature) == encoded, "has a wrong signature");
  std::string_view payload = signed_text;
  check_signature(*this, decode_part(take_until(payload, '.')), signed_text, signature);

  json::object claims = decode_part(payload);
  const double time = std::chrono::duration<double>(now.time_since_epoch()).count();
  const double slack = std::chrono::duration<double>(leeway).count();
  demand(claims["exp"].is_number(), "has no expiry");
  demand(time < claims["exp"].to_number<double>() + slack, "has expired");
  demand(claims["nbf"].is_null() ||
             (claims["nbf"].is_number() && time >= claims["nbf"].to_number<double>() - slack),
         "is not valid yet");
  demand(issuers.empty() || is_among(claims["iss"], issuers), "has a wrong issuer");
  demand(audiences.empty() ? claims["aud"].is_null() : is_among(claims["aud"], audiences),
         "has a wrong audience");
  return claims;
}

std::vector<std::string> find_claim(const json::object& claims, std::string_view name) {
  std::vector<std::string> texts;
  // Namespaced claims are URLs, with dots of their own.
  if (const json::value* value = claims.if_contains(name)) {
    add_claim_text(*value, texts);
    if (!value->is_array()) return texts;
    for (const json::value& item : value->get_array()) add_claim_text(item, texts);
    return texts;
  }
  const json::value* inner = claims.if_contains(take_until(name, '.'));
  if (inner != nullptr && inner->is_object()) return find_claim(inner->get_object(), name);
  return texts;
}

}  // namespace sluice::server
