#include <fmt/format.h>
#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/param_build.h>

#include <algorithm>
#include <boost/json/parser.hpp>
#include <stdexcept>

#include "server/jwt/key_formats.h"
#include "support/crypto.h"
#include "wire/json_fields.h"

namespace sluice::server {
namespace {

namespace json = boost::json;

using wire::text_at;

std::string bytes_member(const json::object& jwk, std::string_view name) {
  return detail::from_base64url(text_at(jwk, name)).value_or("");
}

EVP_PKEY* key_from(const char* type, OSSL_PARAM_BLD& parts) {
  const Owned<OSSL_PARAM, OSSL_PARAM_free> parameters(OSSL_PARAM_BLD_to_param(&parts));
  const Owned<EVP_PKEY_CTX, EVP_PKEY_CTX_free> context(
      EVP_PKEY_CTX_new_from_name(nullptr, type, nullptr));
  EVP_PKEY* key = nullptr;
  if (EVP_PKEY_fromdata_init(context.get()) == 1)
    EVP_PKEY_fromdata(context.get(), &key, EVP_PKEY_PUBLIC_KEY, parameters.get());
  return key;
}

/// Null if it is of another type, or broken.
EVP_PKEY* public_key_of(const json::object& jwk) {
  const std::string_view type = text_at(jwk, "kty");
  const std::string curve(text_at(jwk, "crv"));
  const std::string x = bytes_member(jwk, "x");
  const Owned<OSSL_PARAM_BLD, OSSL_PARAM_BLD_free> parts(OSSL_PARAM_BLD_new());
  if (type == "OKP" && curve == "Ed25519")
    return EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, nullptr, bytes_of(x), x.size());
  if (type == "EC" && curve.starts_with("P-")) {
    const std::string point = "\x04" + x + bytes_member(jwk, "y");
    OSSL_PARAM_BLD_push_utf8_string(parts.get(), OSSL_PKEY_PARAM_GROUP_NAME, curve.c_str(), 0);
    OSSL_PARAM_BLD_push_octet_string(parts.get(), OSSL_PKEY_PARAM_PUB_KEY, point.data(),
                                     point.size());
    return key_from("EC", *parts);
  }
  const auto number = [&](std::string_view name) {
    const std::string bytes = bytes_member(jwk, name);
    return Owned<BIGNUM, BN_free>(
        BN_bin2bn(bytes_of(bytes), static_cast<int>(bytes.size()), nullptr));
  };
  const auto modulus = number("n");
  const auto exponent = number("e");
  // With an exponent of 1, anyone could sign.
  if (type != "RSA" || BN_num_bits(exponent.get()) < 2) return nullptr;
  OSSL_PARAM_BLD_push_BN(parts.get(), OSSL_PKEY_PARAM_RSA_N, modulus.get());
  OSSL_PARAM_BLD_push_BN(parts.get(), OSSL_PKEY_PARAM_RSA_E, exponent.get());
  return key_from("RSA", *parts);
}

void add_jwk(JwtKeys& keys, const json::object& jwk, const SignatureAlgorithm* only) {
  if (const std::string_view use = text_at(jwk, "use"); !use.empty() && use != "sig") return;
  EVP_PKEY* const public_key = public_key_of(jwk);
  ERR_clear_error();
  if (public_key == nullptr) return;
  JwtKey key{.id = std::string(text_at(jwk, "kid")), .key = SignatureKey(public_key)};
  const std::string_view stated = text_at(jwk, "alg");
  for (const SignatureAlgorithm& algorithm : kSignatureAlgorithms) {
    if ((only == nullptr || only == &algorithm) && (stated.empty() || stated == algorithm.name) &&
        key.key.suits(algorithm))
      key.algorithms.push_back(&algorithm);
  }
  if (!key.algorithms.empty()) keys.push_back(std::move(key));
}

json::value parse_set(std::string_view text) {
  boost::system::error_code error;
  json::parser parser;
  const std::size_t used = parser.write(text.data(), text.size(), error);
  if (!error) return parser.release();
  throw std::invalid_argument(fmt::format("is not JSON in UTF-8 at its line {}: {}",
                                          std::ranges::count(text.substr(0, used), '\n') + 1,
                                          error.message()));
}

}  // namespace

JwtKeys read_jwks(std::string_view text, const SignatureAlgorithm* only) {
  const json::value root = parse_set(wire::without_byte_order_mark(text));
  const json::object* const set = root.if_object();
  if (set != nullptr && set->contains("jwks_uri"))
    throw std::invalid_argument("is a discovery document; use the address in its jwks_uri");
  const json::value* const listed = set != nullptr ? set->if_contains("keys") : nullptr;
  if (listed == nullptr || !listed->is_array())
    throw std::invalid_argument(R"(is not a JWK set, like {"keys": [...]})");
  if (listed->get_array().size() > kMostKeysInASet)
    throw std::invalid_argument(fmt::format("has more than {} keys", kMostKeysInASet));
  JwtKeys keys;
  for (const json::value& jwk : listed->get_array()) {
    if (jwk.is_object()) add_jwk(keys, jwk.get_object(), only);
  }
  if (keys.empty()) {
    throw std::invalid_argument(
        only != nullptr
            ? fmt::format("has no signing key for {}", only->name)
            : "has no signing key: RSA of 2048 bits or more, P-256, P-384, P-521 or Ed25519");
  }
  return keys;
}

}  // namespace sluice::server
