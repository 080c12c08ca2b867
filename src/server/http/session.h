#pragma once

#include <atomic>
#include <list>

#include "algorithms/arithmetic.h"
#include "server/http/message.h"
#include "server/http/parser.h"
#include "server/http/transport.h"

namespace sluice::server {

/// One connection. For its own thread, except as Exchange says.
class Session {
 public:
  virtual ~Session() = default;
  /// Closes the connection if it has overrun a time limit.
  virtual void check_time(detail::Micros now) = 0;
  /// Lets the request under way finish, then closes.
  virtual void drain() = 0;
  virtual void cut_off() = 0;
};

/// What the connections of one thread share.
struct SessionPool {
  const Handler& handler;
  detail::Micros idle_timeout = 0;
  std::size_t max_body_bytes = 0;
  BodyLimit larger_body_limit;
  RefusalStyle refusal_style;
  Screen screen;
  TlsContextPtr tls;
  /// Over all threads. Whoever starts a session adds one to the count for its Admission; the
  /// session takes it away.
  std::atomic<std::size_t>& open_connections;
  std::atomic<std::size_t>& refused_connections;
  bool draining = false;
  /// The Date header's value, kept current by the pool's owner.
  std::string date;
  std::list<std::shared_ptr<Session>> sessions;
};

/// A refused connection gets a 503. Its request's head is read first, to word that for the client.
enum class Admission : std::uint8_t { served, refused };

void start_session(Socket socket, SessionPool& pool, Admission admission);

}  // namespace sluice::server
