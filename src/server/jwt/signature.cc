#include "server/jwt/signature.h"

#include <fmt/format.h>
#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rsa.h>

#include <algorithm>
#include <stdexcept>

#include "support/crypto.h"

namespace sluice::server {
namespace {

constexpr int kLeastRsaBits = 2048;

/// JWS joins the two numbers of an ECDSA signature, and OpenSSL wants them in DER.
std::string as_der(std::string_view signature, int bits) {
  const int half = (bits + 7) / 8;
  if (std::ssize(signature) != std::ptrdiff_t{2} * half) return "";
  const Owned<ECDSA_SIG, ECDSA_SIG_free> pair(ECDSA_SIG_new());
  ECDSA_SIG_set0(pair.get(), BN_bin2bn(bytes_of(signature), half, nullptr),
                 BN_bin2bn(bytes_of(signature) + half, half, nullptr));
  std::array<unsigned char, 160> der{};
  unsigned char* end = der.data();
  i2d_ECDSA_SIG(pair.get(), &end);
  return {der.data(), end};
}

}  // namespace

const SignatureAlgorithm* find_algorithm(std::string_view name) {
  const auto* found = std::ranges::find(kSignatureAlgorithms, name, &SignatureAlgorithm::name);
  return found == kSignatureAlgorithms.end() ? nullptr : found;
}

SignatureKey::SignatureKey(std::string secret) : secret_(std::move(secret)) {
  if (secret_.size() < 32) throw std::invalid_argument("an HS256 secret needs at least 32 bytes");
  if (secret_.find("-----BEGIN") != std::string::npos)
    throw std::invalid_argument("holds a PEM key, which needs an algorithm like RS256 or ES256");
}

SignatureKey::SignatureKey(EVP_PKEY* key) : public_key_(key, EVP_PKEY_free) {}

bool SignatureKey::suits(const SignatureAlgorithm& algorithm) const {
  if (!public_key_ || algorithm.takes_secret()) return !public_key_ && algorithm.takes_secret();
  if (EVP_PKEY_is_a(public_key_.get(), std::string(algorithm.key_type).c_str()) != 1) return false;
  const int bits = EVP_PKEY_get_bits(public_key_.get());
  if (algorithm.key_type == "RSA") return bits >= kLeastRsaBits;
  return algorithm.bits == 0 || bits == algorithm.bits;
}

std::string SignatureKey::curve() const {
  std::array<char, 64> name{};
  if (public_key_ && EVP_PKEY_is_a(public_key_.get(), "EC") == 1)
    EVP_PKEY_get_group_name(public_key_.get(), name.data(), name.size(), nullptr);
  return name.data();
}

bool SignatureKey::verifies(const SignatureAlgorithm& algorithm, std::string_view text,
                            std::string_view signature) const {
  if (algorithm.takes_secret()) {
    std::array<unsigned char, 32> expected{};
    return HMAC(EVP_sha256(), secret_.data(), static_cast<int>(secret_.size()), bytes_of(text),
                text.size(), expected.data(), nullptr) != nullptr &&
           detail::same_secret(signature, std::string(expected.begin(), expected.end()));
  }
  const std::string encoded =
      algorithm.bits > 0 ? as_der(signature, algorithm.bits) : std::string(signature);
  const Owned<EVP_MD_CTX, EVP_MD_CTX_free> context(EVP_MD_CTX_new());
  EVP_PKEY_CTX* options = nullptr;
  const bool good =
      EVP_DigestVerifyInit_ex(context.get(), &options, algorithm.digest, nullptr, nullptr,
                              public_key_.get(), nullptr) == 1 &&
      (!algorithm.uses_pss || EVP_PKEY_CTX_set_rsa_padding(options, RSA_PKCS1_PSS_PADDING) == 1) &&
      EVP_DigestVerify(context.get(), bytes_of(encoded), encoded.size(), bytes_of(text),
                       text.size()) == 1;
  // An error left behind would fail this thread's next TLS call.
  ERR_clear_error();
  return good;
}

std::string key_needed_by(const SignatureAlgorithm& algorithm) {
  if (algorithm.key_type == "RSA")
    return fmt::format("{} needs an RSA key of at least {} bits", algorithm.name, kLeastRsaBits);
  if (algorithm.bits > 0)
    return fmt::format("{} needs a key on the P-{} curve", algorithm.name, algorithm.bits);
  return fmt::format("{} needs an Ed25519 key", algorithm.name);
}

}  // namespace sluice::server
