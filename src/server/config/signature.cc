#include "server/config/signature.h"

#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/pem.h>

#include <array>
#include <stdexcept>

#include "support/crypto.h"

namespace sluice::server {
namespace {

template <typename T, void (*Free)(T*)>
using Owned = std::unique_ptr<T, std::integral_constant<decltype(Free), Free>>;

const unsigned char* bytes_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

EVP_PKEY* read_public_key(const std::string& pem) {
  const Owned<BIO, BIO_free_all> input(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())));
  if (pem.find("PRIVATE KEY") != std::string::npos) return nullptr;
  if (pem.find("BEGIN CERTIFICATE") == std::string::npos)
    return PEM_read_bio_PUBKEY(input.get(), nullptr, nullptr, nullptr);
  const Owned<X509, X509_free> certificate(
      PEM_read_bio_X509(input.get(), nullptr, nullptr, nullptr));
  return certificate ? X509_get_pubkey(certificate.get()) : nullptr;
}

/// JWS joins the two numbers of an ECDSA signature, and OpenSSL wants them in DER.
std::string as_der(std::string_view signature) {
  constexpr int kHalf = 32;
  if (signature.size() != std::size_t{2} * kHalf) return "";
  const Owned<ECDSA_SIG, ECDSA_SIG_free> pair(ECDSA_SIG_new());
  ECDSA_SIG_set0(pair.get(), BN_bin2bn(bytes_of(signature), kHalf, nullptr),
                 BN_bin2bn(bytes_of(signature) + kHalf, kHalf, nullptr));
  std::array<unsigned char, 80> der{};
  unsigned char* end = der.data();
  i2d_ECDSA_SIG(pair.get(), &end);
  return {der.data(), end};
}

}  // namespace

SignatureKey::SignatureKey(SignatureAlgorithm algorithm, std::string material)
    : algorithm_(algorithm) {
  if (algorithm == SignatureAlgorithm::hs256) {
    if (material.size() < 32)
      throw std::invalid_argument("an HS256 secret needs at least 32 bytes");
    if (material.find("-----BEGIN") != std::string::npos)
      throw std::invalid_argument("holds a PEM key, which needs algorithm RS256 or ES256");
    secret_ = std::move(material);
    return;
  }
  EVP_PKEY* const key = read_public_key(material);
  public_key_ = std::shared_ptr<EVP_PKEY>(key, EVP_PKEY_free);
  ERR_clear_error();
  if (key == nullptr)
    throw std::invalid_argument("must hold a public key or a certificate, in PEM");
  if (algorithm == SignatureAlgorithm::rs256 &&
      (EVP_PKEY_is_a(key, "RSA") != 1 || EVP_PKEY_get_bits(key) < 2048)) {
    throw std::invalid_argument("RS256 needs an RSA key of at least 2048 bits");
  }
  if (algorithm == SignatureAlgorithm::es256 &&
      (EVP_PKEY_is_a(key, "EC") != 1 || EVP_PKEY_get_bits(key) != 256)) {
    throw std::invalid_argument("ES256 needs a key on the P-256 curve");
  }
}

bool SignatureKey::verifies(std::string_view text, std::string_view signature) const {
  if (algorithm_ == SignatureAlgorithm::hs256) {
    std::array<unsigned char, 32> expected{};
    return HMAC(EVP_sha256(), secret_.data(), static_cast<int>(secret_.size()), bytes_of(text),
                text.size(), expected.data(), nullptr) != nullptr &&
           detail::same_secret(signature, std::string(expected.begin(), expected.end()));
  }
  const std::string encoded =
      algorithm_ == SignatureAlgorithm::es256 ? as_der(signature) : std::string(signature);
  const Owned<EVP_MD_CTX, EVP_MD_CTX_free> context(EVP_MD_CTX_new());
  const bool good = EVP_DigestVerifyInit(context.get(), nullptr, EVP_sha256(), nullptr,
                                         static_cast<EVP_PKEY*>(public_key_.get())) == 1 &&
                    EVP_DigestVerify(context.get(), bytes_of(encoded), encoded.size(),
                                     bytes_of(text), text.size()) == 1;
  // An error left behind would fail this thread's next TLS call.
  ERR_clear_error();
  return good;
}

}  // namespace sluice::server
