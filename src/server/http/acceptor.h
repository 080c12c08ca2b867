#pragma once

#include <boost/asio/steady_timer.hpp>
#include <cstdio>
#include <memory>
#include <optional>

#include "server/http/transport.h"

namespace sluice::server {

/// Takes connections from a listening socket. While there is no room for them they wait in the
/// kernel's backlog, but only briefly, so that no client hangs. For the socket's own thread.
class Acceptor {
 public:
  class Owner {
   public:
    virtual ~Owner() = default;
    [[nodiscard]] virtual bool has_room() const = 0;
    /// The event loop of the next connection.
    virtual boost::asio::io_context& next_context() = 0;
    virtual void adopt(Socket socket) = 0;
    /// The socket is closed when this returns.
    virtual void turn_away(Socket& socket) = 0;
  };

  Acceptor(boost::asio::ip::tcp::acceptor listening, Owner& owner);

  [[nodiscard]] boost::asio::ip::tcp::endpoint endpoint() const {
    return listening_.local_endpoint();
  }
  void start() { accept_waiting(); }
  /// Takes the connections that are waiting, and then no more.
  void close();

 private:
  using Instant = std::chrono::steady_clock::time_point;
  using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

  static File open_spare();
  void accept_waiting();
  boost::system::error_code accept_one();
  bool has_waited_too_long();

  boost::asio::ip::tcp::acceptor listening_;
  Owner& owner_;
  boost::asio::steady_timer pause_{listening_.get_executor()};
  /// Unset whenever the backlog is found empty.
  std::optional<Instant> waiting_ends_;
  /// Given up when the process has no descriptor left, to take a connection and turn it away.
  File spare_ = open_spare();
};

}  // namespace sluice::server
