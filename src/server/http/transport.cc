#include "server/http/transport.h"

#include <fmt/format.h>

#include <boost/asio/ssl.hpp>

#include "sluice/error.h"

namespace sluice::server {

namespace ssl = boost::asio::ssl;

struct TlsContext : ssl::context {
  explicit TlsContext(method side) : context(side) {
    SSL_CTX_set_min_proto_version(native_handle(), TLS1_2_VERSION);
  }

  void load(const char* flag, const std::string& file, const std::function<void()>& read) {
    try {
      // Otherwise OpenSSL would ask the terminal for an encrypted key's passphrase.
      set_password_callback(
          [](std::size_t /*most*/, password_purpose /*why*/) { return std::string(); });
      read();
    } catch (const boost::system::system_error& error) {
      throw ConfigError(flag, fmt::format("{} {} is not a usable PEM file: {}", flag, file,
                                          error.code().message()));
    }
  }

  void trust(const char* flag, const std::string& ca_file) {
    load(flag, ca_file,
         [&] { ca_file.empty() ? set_default_verify_paths() : load_verify_file(ca_file); });
    set_verify_mode(ssl::verify_peer);
  }

  void show(const char* flag, const std::string& certificate, const char* key_flag,
            const std::string& key) {
    load(flag, certificate, [&] { use_certificate_chain_file(certificate); });
    load(key_flag, key, [&] { use_private_key_file(key, pem); });
    if (SSL_CTX_check_private_key(native_handle()) != 1)
      throw ConfigError(key_flag, fmt::format("{} is not the key of {}", key_flag, flag));
  }
};

TlsContextPtr tls_for_server(const TlsFiles& files) {
  if (files.certificate.empty()) return nullptr;
  auto tls = std::make_shared<TlsContext>(ssl::context::tls_server);
  tls->show("--tls-cert", files.certificate, "--tls-key", files.key);
  if (!files.client_ca.empty()) {
    tls->load("--tls-client-ca", files.client_ca, [&] { tls->load_verify_file(files.client_ca); });
    tls->set_verify_mode(ssl::verify_peer | ssl::verify_fail_if_no_peer_cert);
    // Without a name for its sessions, OpenSSL refuses clients that resume one.
    const std::array<unsigned char, 1> name = {'s'};
    SSL_CTX_set_session_id_context(tls->native_handle(), name.data(), name.size());
  }
  return tls;
}

TlsContextPtr tls_for_client(const std::string& ca_file) {
  auto tls = std::make_shared<TlsContext>(ssl::context::tls_client);
  tls->trust("--upstream-ca", ca_file);
  return tls;
}

TlsContextPtr tls_for_operator(const ClientTlsFiles& files) {
  auto tls = std::make_shared<TlsContext>(ssl::context::tls_client);
  tls->trust("--ca", files.ca);
  if (!files.certificate.empty())
    tls->show("--client-cert", files.certificate, "--client-key", files.key);
  return tls;
}

struct Transport::Tls : ssl::stream<Socket&> {
  using stream::stream;

  void shake_hands(handshake_type side, Done done) {
    async_handshake(side, [done = std::move(done)](const boost::system::error_code& error) mutable {
      done(error, 0);
    });
  }
};

Transport::Transport(Socket connection) : socket(std::move(connection)) {}

Transport::~Transport() = default;

void Transport::accept_tls(TlsContext& context, Done done) {
  tls_ = std::make_unique<Tls>(socket, context);
  tls_->shake_hands(ssl::stream_base::server, std::move(done));
}

void Transport::connect_tls(TlsContext& context, const std::string& host, Done done) {
  tls_ = std::make_unique<Tls>(socket, context);
  SSL* const handle = tls_->native_handle();
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(handle), host.c_str()) != 1) {
    SSL_set1_host(handle, host.c_str());
    SSL_ctrl(handle, SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name,
             std::string(host).data());
  }
  tls_->shake_hands(ssl::stream_base::client, std::move(done));
}

void Transport::read_tls(boost::asio::mutable_buffer into, Done done) {
  tls_->async_read_some(into, std::move(done));
}

void Transport::write_tls(boost::asio::const_buffer bytes, Done done) {
  boost::asio::async_write(*tls_, bytes, std::move(done));
}

std::size_t Transport::write_now(std::string_view bytes) {
  if (tls_) return 0;
  const ssize_t sent =
      ::send(socket.native_handle(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  return sent > 0 ? static_cast<std::size_t>(sent) : 0;
}

void Transport::close() {
  boost::system::error_code ignored;
  std::ignore = socket.close(ignored);
}

}  // namespace sluice::server
