#pragma once

#include <absl/functional/any_invocable.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/write.hpp>

#include "server/http/tls.h"

namespace sluice::server {

// With a concrete executor, Asio serves markedly faster than with its type-erased default.
using Socket =
    boost::asio::basic_stream_socket<boost::asio::ip::tcp, boost::asio::io_context::executor_type>;

inline bool is_out_of_descriptors(const boost::system::error_code& error) {
  return error == boost::system::errc::too_many_files_open ||
         error == boost::system::errc::too_many_files_open_in_system;
}

/// A TCP connection, with or without TLS. It can have one read and one write under way.
class Transport {
 public:
  using Done = absl::AnyInvocable<void(const boost::system::error_code&, std::size_t bytes)>;

  explicit Transport(Socket connection);
  ~Transport();

  void accept_tls(TlsContext& context, Done done);
  /// Fails unless the peer's certificate is for `host`.
  void connect_tls(TlsContext& context, const std::string& host, Done done);

  template <typename Handler>
  void read(boost::asio::mutable_buffer into, Handler handler) {
    tls_ ? read_tls(into, std::move(handler)) : socket.async_read_some(into, std::move(handler));
  }

  template <typename Handler>
  void write(std::string_view bytes, Handler handler) {
    const boost::asio::const_buffer buffer(bytes.data(), bytes.size());
    tls_ ? write_tls(buffer, std::move(handler))
         : boost::asio::async_write(socket, buffer, std::move(handler));
  }

  /// Writes what the socket takes at once, and returns how much that was.
  std::size_t write_now(std::string_view bytes);

  void close();

  Socket socket;

 private:
  struct Tls;

  void read_tls(boost::asio::mutable_buffer into, Done done);
  void write_tls(boost::asio::const_buffer bytes, Done done);

  std::unique_ptr<Tls> tls_;
};

}  // namespace sluice::server
