// Fits the OpenSSL that is linked in to systems other than the one that built it.
#include <openssl/crypto.h>
#include <openssl/x509.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

// NOLINTBEGIN(concurrency-mt-unsafe): this runs before there is a second thread
namespace {

void find_authorities() {
  const std::array bundles = {X509_get_default_cert_file(),
                              "/etc/ssl/certs/ca-certificates.crt",  // Debian, Ubuntu, Arch
                              "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  // Fedora, RHEL
                              "/etc/pki/tls/certs/ca-bundle.crt",  // the same, in older releases
                              "/etc/ssl/ca-bundle.pem",            // SUSE
                              "/etc/ssl/cert.pem"};
  for (const char* bundle : bundles) {
    if (access(bundle, R_OK) != 0) continue;
    setenv(X509_get_default_cert_file_env(), bundle, /*replace=*/0);
    return;
  }
}

// The system's openssl.cnf is for another OpenSSL, and may name providers that this one lacks.
void skip_system_settings() {
  if (std::getenv("OPENSSL_CONF") == nullptr)
    OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, nullptr);
}

// The priority puts it ahead of any static object that uses OpenSSL.
[[gnu::constructor(101)]] void prepare_openssl() {
  skip_system_settings();
  find_authorities();
}

}  // namespace
// NOLINTEND(concurrency-mt-unsafe)
