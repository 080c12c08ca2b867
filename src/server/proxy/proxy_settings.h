#pragma once

#include <chrono>
#include <string>

#include "server/config/upstreams.h"

namespace sluice::server {

/// The proxy's flags. An empty address or file turns its part off.
struct ProxySettings {
  std::string listen;
  std::size_t max_body_bytes = std::size_t{64} << 20;
  std::string usage_log;

  std::string upstream;
  std::string upstream_key;
  std::string upstream_key_file;
  std::string upstream_ca;
  /// The longest silence, before the reply or within it.
  std::chrono::milliseconds upstream_timeout = std::chrono::minutes(10);
  /// The most that each thread keeps for reuse.
  std::size_t idle_connections = 0;
};

/// The one of --upstream, with its key as it is now. Null without that flag. Throws ConfigError.
UpstreamPtr upstream_of_flags(const ProxySettings& settings);

/// Throws ConfigError unless either the flags or the rules file name upstreams.
void check_upstream_flags(const ProxySettings& settings, const UpstreamList& in_file);

}  // namespace sluice::server
