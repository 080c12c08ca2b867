#include <openssl/err.h>
#include <openssl/pem.h>
#include <re2/re2.h>

#include <stdexcept>

#include "server/jwt/key_formats.h"

namespace sluice::server {

std::vector<SignatureKey> read_pem_keys(std::string_view text) {
  static const RE2 blocks("(?s)(-----BEGIN ([A-Z0-9 ]+)-----.*?-----END [A-Z0-9 ]+-----)",
                          RE2::Latin1);
  std::vector<SignatureKey> keys;
  Owned<X509, X509_free> previous;
  re2::StringPiece rest(text.data(), text.size());
  std::string block;
  std::string label;
  for (std::size_t seen = 0;
       seen < kMostKeysInASet && RE2::FindAndConsume(&rest, blocks, &block, &label); ++seen) {
    const Owned<BIO, BIO_free_all> input(
        BIO_new_mem_buf(block.data(), static_cast<int>(block.size())));
    EVP_PKEY* key = nullptr;
    if (label == "CERTIFICATE") {
      Owned<X509, X509_free> certificate(PEM_read_bio_X509(input.get(), nullptr, nullptr, nullptr));
      EVP_PKEY* const own = certificate ? X509_get0_pubkey(certificate.get()) : nullptr;
      // An authority signs certificates, and must not be taken to sign tokens too.
      const bool is_authority = own != nullptr && previous && X509_verify(previous.get(), own) == 1;
      if (own != nullptr && !is_authority) key = X509_get_pubkey(certificate.get());
      previous = std::move(certificate);
    } else if (label.ends_with("PUBLIC KEY")) {
      key = PEM_read_bio_PUBKEY(input.get(), nullptr, nullptr, nullptr);
    }
    if (key != nullptr) keys.emplace_back(key);
  }
  ERR_clear_error();
  if (keys.empty() || text.find("PRIVATE KEY") != std::string_view::npos)
    throw std::invalid_argument("must hold a public key or a certificate, in PEM");
  return keys;
}

}  // namespace sluice::server
