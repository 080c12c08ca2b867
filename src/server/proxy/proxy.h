#pragma once

#include <optional>

#include "server/guard.h"
#include "server/proxy/upstream.h"
#include "server/service.h"

namespace sluice::server {

/// Decides the requests on the proxy's port, and relays those that pass. Thread-safe.
class Proxy {
 public:
  /// Throws ConfigError.
  Proxy(const Service& service, const UpstreamSettings& upstream, const GuardSettings& access,
        const ListenAddress& address);

  /// Throws ConfigError if these rules would let strangers use the upstream's key.
  void check_exposure(const Config& config) const;
  void handle(const ExchangePtr& exchange) const;

 private:
  void admit(const ExchangePtr& exchange, const ConfigPtr& config) const;

  const Service& service_;
  Upstream upstream_;
  Guard guard_;
  bool may_be_open_;
};

}  // namespace sluice::server
