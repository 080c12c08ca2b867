#pragma once

#include <atomic>

#include "server/config/config.h"
#include "server/identity/addresses.h"
#include "sluice/limiter.h"
#include "support/replaceable.h"

namespace sluice::server {

/// What every way into the server shares. Thread-safe.
struct Service {
  const Store store;
  const Limiter limiter;
  detail::Replaceable<ConfigPtr> config;
  const TrustedProxies trusted_proxies;
  const bool legacy_headers = false;
  /// Makes /readyz fail, so that load balancers turn away.
  std::atomic<bool> leaving = false;
};

}  // namespace sluice::server
