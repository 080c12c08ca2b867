#pragma once

#include <atomic>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <list>

#include "algorithms/arithmetic.h"
#include "server/http/message.h"

namespace sluice::server {

// With a concrete executor, Asio serves markedly faster than with its type-erased default.
using Socket =
    boost::asio::basic_stream_socket<boost::asio::ip::tcp, boost::asio::io_context::executor_type>;

/// One connection. For its own thread, except as Exchange says.
class Session {
 public:
  virtual ~Session() = default;
  /// Closes the connection if it has overrun a time limit.
  virtual void check_time(detail::Micros now) = 0;
  /// Lets the request under way finish, then closes.
  virtual void drain() = 0;
};

/// What the connections of one thread share.
struct SessionPool {
  const Handler& handler;
  detail::Micros idle_timeout = 0;
  /// Over all threads. Whoever starts a session adds one; the session takes it away.
  std::atomic<std::size_t>& open_connections;
  bool draining = false;
  /// The Date header's value, kept current by the pool's owner.
  std::string date;
  std::list<std::shared_ptr<Session>> sessions;
};

void start_session(Socket socket, SessionPool& pool);

/// The bytes of a response.
std::string serialise(const Response& response, std::string_view date, std::string_view connection,
                      bool with_body = true);

}  // namespace sluice::server
