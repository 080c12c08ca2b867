#include "server/config/jwt.h"

#include <fmt/format.h>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <cstdlib>

#include "rules/scalars.h"
#include "rules/yaml_file.h"
#include "server/config/sources.h"
#include "server/http/message.h"
#include "support/crypto.h"

namespace sluice::server {
namespace {

namespace json = boost::json;

constexpr std::size_t kMaxJwtKeys = 8;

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

std::vector<std::string> read_texts(const detail::YamlField& field) {
  std::vector<std::string> texts;
  for (const detail::YamlField& item : field.items()) texts.push_back(item.text());
  if (texts.empty()) field.fail("has no value; give one, or remove it");
  return texts;
}

void add_keys(JwtPolicy& policy, SignatureAlgorithm algorithm, const detail::YamlField& field,
              bool from_file, const std::filesystem::path& folder) {
  for (const detail::YamlField& item : field.items()) {
    if (policy.keys.size() == kMaxJwtKeys)
      item.fail("is one more than the 8 keys that jwt may have");
    policy.keys.push_back(item.parsed([&](const std::string& name) {
      if (from_file)
        return SignatureKey(algorithm,
                            detail::read_secret_file(policy.key_files.emplace_back(folder / name)));
      const char* const value =
          std::getenv(name.c_str());  // NOLINT(concurrency-mt-unsafe): nothing sets any
      if (value == nullptr) throw std::invalid_argument("names a variable that is not set");
      return SignatureKey(algorithm, value);
    }));
  }
}

}  // namespace

json::object JwtPolicy::verify(std::string_view token,
                               std::chrono::system_clock::time_point now) const {
  demand(std::ranges::count(token, '.') == 2, "is not a JWT");
  std::string_view signed_text = token.substr(0, token.rfind('.'));
  const std::string_view encoded = token.substr(signed_text.size() + 1);
  const std::string signature = detail::from_base64url(encoded).value_or("");
  // Base64 has several spellings, and each would be a credential with a counter of its own.
  demand(
      detail::to_base64url(signature) == encoded &&
          std::ranges::any_of(
              keys, [&](const SignatureKey& key) { return key.verifies(signed_text, signature); }),
      "has a wrong signature");
  json::object head = decode_part(take_until(signed_text, '.'));
  demand(is_among(head["alg"], {algorithm}) && !head.contains("crit"), "has a wrong algorithm");

  json::object claims = decode_part(signed_text);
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

JwtPolicy read_jwt(const detail::YamlField& section, const std::filesystem::path& folder) {
  JwtPolicy policy;
  const auto fields = section.fields(detail::Words<8>{"algorithm", "key_file", "key_env", "issuer",
                                                      "audience", "leeway", "header", "required"});
  const detail::YamlField* const pinned = find_field(fields, "algorithm");
  if (pinned == nullptr) section.fail_below("algorithm", "is missing; give HS256, RS256 or ES256");
  const std::size_t algorithm = pinned->choice(detail::Words<3>{"hs256", "rs256", "es256"});
  policy.algorithm = detail::Words<3>{"HS256", "RS256", "ES256"}.at(algorithm);
  for (const auto& [name, value] : fields) {
    if (name.starts_with("key_"))
      add_keys(policy, static_cast<SignatureAlgorithm>(algorithm), value, name == "key_file",
               folder);
    if (name == "issuer") policy.issuers = read_texts(value);
    if (name == "audience") policy.audiences = read_texts(value);
    if (name == "leeway") policy.leeway = value.parsed(detail::parse_duration);
    if (name == "header") policy.header = read_header_name(value);
    if (name == "required") policy.required = value.parsed(detail::parse_flag);
  }
  if (policy.keys.empty()) section.fail("needs 1 to 8 keys, in key_file or key_env");
  return policy;
}

std::optional<std::string> find_claim(const json::object& claims, std::string_view name) {
  // Namespaced claims are URLs, with dots of their own.
  if (const json::value* value = claims.if_contains(name)) {
    if (value->is_string()) return std::string(value->get_string().subview());
    if (value->is_int64() || value->is_uint64() || value->is_bool()) return json::serialize(*value);
    // Some issuers write every number with a fraction, and 1000.0 must read as 1000.
    if (value->is_double()) return fmt::format("{}", value->get_double());
    return std::nullopt;
  }
  const json::value* inner = claims.if_contains(take_until(name, '.'));
  return inner != nullptr && inner->is_object() ? find_claim(inner->get_object(), name)
                                                : std::nullopt;
}

}  // namespace sluice::server
