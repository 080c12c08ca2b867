#pragma once

#include <chrono>
#include <string>

#include "server/guard.h"
#include "server/http/http_server.h"
#include "sluice/limiter.h"

namespace sluice::server {

struct ServeSettings {
  std::string rules_file;
  /// Empty for the memory store.
  std::string redis_url;
  RedisOptions redis;
  MemoryOptions memory;
  LimiterOptions limiter;
  HttpSettings http;
  GuardSettings guard;
  bool legacy_headers = false;
  std::chrono::milliseconds drain_delay{0};
};

/// Serves until SIGTERM or SIGINT, then drains. Throws ConfigError if it cannot start.
void serve(ServeSettings settings);

}  // namespace sluice::server
