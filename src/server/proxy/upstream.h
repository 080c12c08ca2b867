#pragma once

#include <chrono>
#include <string>

#include "server/http/tls.h"

namespace sluice::server {

struct UpstreamSettings {
  std::string url;
  /// Replaces the client's credential, unless empty.
  std::string key;
  std::string ca_file;
  /// The longest silence, before the reply or within it.
  std::chrono::milliseconds timeout = std::chrono::minutes(10);
  /// The most that each thread keeps for reuse.
  std::size_t idle_connections = 0;
};

/// The one server that the proxy talks to.
struct Upstream {
  /// Throws ConfigError.
  explicit Upstream(const UpstreamSettings& settings);

  std::string host;
  std::string port;
  /// For the Host header.
  std::string authority;
  /// Goes before each request's path, and has no slash at its end.
  std::string base_path;
  std::string key;
  std::chrono::milliseconds timeout;
  std::size_t idle_connections;
  TlsContextPtr tls;
};

}  // namespace sluice::server
