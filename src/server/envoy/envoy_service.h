#pragma once

#include <functional>
#include <stop_token>

#include "server/common/service.h"
#include "server/envoy/domains.h"

namespace sluice::server {

/// Answers Envoy's requests, whether they came by gRPC or as JSON. Thread-safe.
struct EnvoyService {
  using Done = std::function<void(const EnvoyReply&)>;

  /// Calls `done` once, on any thread.
  void decide(const EnvoyRequest& request, const std::stop_token& stop, Done done) const;

  const Service& service;
  detail::Replaceable<EnvoyDomainsPtr> domains;
  /// Whether denied requests spend the quota of `domains`.
  bool counts_denied = false;
};

}  // namespace sluice::server
