#pragma once

#include <memory>
#include <string>

namespace sluice::server {

/// Certificates and policy, shared by connections. The functions that make one throw ConfigError.
struct TlsContext;
using TlsContextPtr = std::shared_ptr<TlsContext>;

/// PEM files.
struct TlsFiles {
  std::string certificate;
  std::string key;
  /// If given, clients must show a certificate from this authority.
  std::string client_ca;
};

/// Null without a certificate.
TlsContextPtr tls_for_server(const TlsFiles& files);

/// Trusts `ca_file`, or if that is empty the system's authorities.
TlsContextPtr tls_for_client(const std::string& ca_file);

/// PEM files, each of which may be left out.
struct ClientTlsFiles {
  std::string ca;
  std::string certificate;
  std::string key;
};

/// The same for the operator's commands, which can also show a certificate.
TlsContextPtr tls_for_operator(const ClientTlsFiles& files);

}  // namespace sluice::server
