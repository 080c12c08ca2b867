#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <string>

#include "server/http/connection_budget.h"
#include "server/http/message.h"
#include "server/http/parser.h"
#include "server/http/tls.h"

namespace sluice::server {

struct HttpSettings {
  std::string listen = "127.0.0.1:8080";
  /// The flag that set `listen`, for messages.
  std::string flag = "--listen";
  std::size_t threads = 1;
  std::chrono::milliseconds idle_timeout = std::chrono::seconds(75);
  std::size_t max_body_bytes = 0;
  /// For routes that take more than that.
  BodyLimit larger_body_limit;
  RefusalStyle refusal_style = as_problem;
  Screen screen;
  TlsContextPtr tls;
};

struct ListenAddress {
  /// An address in digits; IPv6 has its brackets.
  std::string host;
  int port = 0;
  bool loopback = false;
};

/// Reads HOST:PORT, or throws ConfigError that blames `flag`.
ListenAddress resolve_listen_address(const std::string& text, const std::string& flag);

/// An HTTP/1.1 server with one event loop per thread.
class HttpServer {
 public:
  /// Binds the address, or throws ConfigError.
  HttpServer(const HttpSettings& settings, ConnectionBudget::Share& share);
  ~HttpServer();

  /// As bound, with the real port.
  [[nodiscard]] ListenAddress address() const;
  [[nodiscard]] std::string url() const;

  void start(Handler handler);
  /// Stops accepting, and has each connection close after the request under way.
  void drain();
  [[nodiscard]] bool idle() const;
  /// Cuts the connections and ends the threads. Responses may still be handed in.
  void stop();

 private:
  class Listener;
  std::unique_ptr<Listener> listener_;
};

}  // namespace sluice::server
