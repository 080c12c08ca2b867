#pragma once

#include <openssl/types.h>

#include <array>
#include <memory>
#include <string>
#include <string_view>

namespace sluice::server {

/// One of JWS's, with OpenSSL's names for its parts.
struct SignatureAlgorithm {
  std::string_view name;
  std::string_view key_type;
  /// Null if the algorithm has its own.
  const char* digest = nullptr;
  /// For ECDSA, the size of the curve.
  int bits = 0;
  bool uses_pss = false;

  [[nodiscard]] bool takes_secret() const { return key_type == "HMAC"; }
};

inline constexpr auto kSignatureAlgorithms = std::to_array<SignatureAlgorithm>({
    {.name = "HS256", .key_type = "HMAC", .digest = "SHA256"},
    {.name = "RS256", .key_type = "RSA", .digest = "SHA256"},
    {.name = "RS384", .key_type = "RSA", .digest = "SHA384"},
    {.name = "RS512", .key_type = "RSA", .digest = "SHA512"},
    {.name = "PS256", .key_type = "RSA", .digest = "SHA256", .uses_pss = true},
    {.name = "PS384", .key_type = "RSA", .digest = "SHA384", .uses_pss = true},
    {.name = "PS512", .key_type = "RSA", .digest = "SHA512", .uses_pss = true},
    {.name = "ES256", .key_type = "EC", .digest = "SHA256", .bits = 256},
    {.name = "ES384", .key_type = "EC", .digest = "SHA384", .bits = 384},
    {.name = "ES512", .key_type = "EC", .digest = "SHA512", .bits = 521},
    {.name = "EdDSA", .key_type = "ED25519"},
});

/// Null for any other name, such as "none".
const SignatureAlgorithm* find_algorithm(std::string_view name);

/// Checks JWS signatures against one key. Thread-safe.
///
/// The key is parsed once: OpenSSL takes longer to read a PEM key than to verify with it.
class SignatureKey {
 public:
  /// Throws std::invalid_argument.
  explicit SignatureKey(std::string secret);
  /// Takes the public key over.
  explicit SignatureKey(EVP_PKEY* key);

  /// Whether it is of the algorithm's type and strength.
  [[nodiscard]] bool suits(const SignatureAlgorithm& algorithm) const;
  /// OpenSSL's name for it. Empty if the key has none.
  [[nodiscard]] std::string curve() const;
  /// The key must suit the algorithm.
  [[nodiscard]] bool verifies(const SignatureAlgorithm& algorithm, std::string_view text,
                              std::string_view signature) const;

 private:
  std::string secret_;
  std::shared_ptr<EVP_PKEY> public_key_;
};

/// What `suits` asks of a public key, for messages.
std::string key_needed_by(const SignatureAlgorithm& algorithm);

/// Frees an object of OpenSSL's.
template <typename T, auto Free>
using Owned = std::unique_ptr<T, std::integral_constant<decltype(Free), Free>>;

inline const unsigned char* bytes_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

}  // namespace sluice::server
