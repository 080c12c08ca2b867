#pragma once

#include <atomic>

#include "limiter/server_api.h"
#include "server/config/config.h"
#include "server/identity/client_address.h"
#include "support/replaceable.h"

namespace sluice::server {

/// What every way into the server shares. Thread-safe.
struct Service {
  const detail::ServerApi api;
  const Limiter& limiter = api.limiter();
  /// A request reads this once, so a reload never gives it old identities with new rules.
  detail::Replaceable<ConfigPtr> config;
  const TrustedProxies trusted_proxies;
  const bool legacy_headers = false;
  /// Makes /readyz fail, so that load balancers turn away.
  std::atomic<bool> leaving = false;
};

}  // namespace sluice::server
