#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "limiter/server_api.h"
#include "server/common/guard.h"
#include "server/http/http_server.h"
#include "server/log/log.h"
#include "server/proxy/proxy_settings.h"

namespace sluice::server {

inline constexpr std::size_t kUsualMaxConnections = 20'000;

/// An empty address, file or URL turns its part off.
struct ServeSettings {
  std::string rules_file;
  detail::LimiterSetup limiter;
  HttpSettings http;
  /// These two are set only if their flags were given.
  std::optional<std::size_t> max_connections;
  std::optional<std::size_t> max_waiters;
  TlsFiles tls;
  GuardSettings guard;
  bool legacy_headers = false;
  LogFormat log_format = LogFormat::text;
  std::chrono::milliseconds drain_delay{0};
  std::chrono::milliseconds drain_timeout = std::chrono::seconds(15);

  std::string grpc_listen;
  std::string envoy_config;
  bool envoy_counts_denied = false;
  bool envoy_merges_domains = false;

  ProxySettings proxy;
};

/// Serves until SIGTERM or SIGINT, then drains. Throws ConfigError if it cannot start.
void serve(const ServeSettings& settings);

}  // namespace sluice::server
