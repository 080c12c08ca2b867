#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <string>

#include "server/http/message.h"

namespace sluice::server {

struct HttpSettings {
  std::string listen = "127.0.0.1:8080";
  std::size_t threads = 1;
  std::size_t max_connections = 20'000;
  std::chrono::milliseconds idle_timeout = std::chrono::seconds(75);
};

/// An HTTP/1.1 server with one event loop per thread.
class HttpServer {
 public:
  /// Binds the address, or throws ConfigError.
  explicit HttpServer(const HttpSettings& settings);
  ~HttpServer();

  /// As bound, with the real port.
  [[nodiscard]] std::string address() const;
  [[nodiscard]] bool on_loopback() const;

  void start(Handler handler);
  /// Stops accepting, and has each connection close after the request under way.
  void drain();
  [[nodiscard]] bool idle() const;
  /// Ends the threads, after which the handler is not called. Responses may still be handed in.
  void stop();

 private:
  class Listener;
  std::unique_ptr<Listener> listener_;
};

}  // namespace sluice::server
