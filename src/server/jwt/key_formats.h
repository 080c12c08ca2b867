#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "server/jwt/signature.h"

// Reads public keys. Each reader throws std::invalid_argument.
namespace sluice::server {

struct JwtKey {
  /// Its `kid`. Empty fits any token.
  std::string id;
  /// The only ones that it may be used with.
  std::vector<const SignatureAlgorithm*> algorithms;
  SignatureKey key;
};
using JwtKeys = std::vector<JwtKey>;

inline constexpr std::size_t kMostKeysInASet = 100;

/// The keys of every public key and certificate, but not of the authorities in a chain.
std::vector<SignatureKey> read_pem_keys(std::string_view text);

/// The signing keys of a JWK set, of which there must be one. It passes over those of other kinds,
/// and with `only`, those for other algorithms.
JwtKeys read_jwks(std::string_view text, const SignatureAlgorithm* only);

}  // namespace sluice::server
