#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace sluice::server {

enum class SignatureAlgorithm : std::uint8_t { hs256, rs256, es256 };

/// Checks JWS signatures of one algorithm against one key. Thread-safe.
///
/// The key is parsed once: OpenSSL takes longer to read a PEM key than to verify with it.
class SignatureKey {
 public:
  /// `material` is the secret, or a public key or certificate in PEM. Throws std::invalid_argument.
  SignatureKey(SignatureAlgorithm algorithm, std::string material);

  [[nodiscard]] bool verifies(std::string_view text, std::string_view signature) const;

 private:
  SignatureAlgorithm algorithm_;
  std::string secret_;
  std::shared_ptr<void> public_key_;
};

}  // namespace sluice::server
