#pragma once

#include "server/common/service.h"
#include "server/monitor/monitor.h"
#include "server/proxy/open_estimates.h"
#include "server/proxy/proxied_call.h"
#include "server/proxy/upstream_call.h"
#include "server/proxy/usage_log.h"

namespace sluice::server {

/// What all the proxy's calls share. Thread-safe.
struct Dispatcher {
  const Service& service;
  Monitor& monitor;
  /// Null without --usage-log.
  UsageLog* usage_log = nullptr;
  LinkSettings links;
  OpenEstimates estimates;
  mutable LoneRefusals refusals;

  /// Admits the call on the first destination that has room, relays it, and settles it once,
  /// however it ends. If that upstream refuses it, it tries the later ones once.
  void dispatch(ProxiedCall call) const;

  [[nodiscard]] Response denial(const Decision& decision, const Head& head, const Config& config,
                                const std::optional<ModelRoute>& route) const;
};

}  // namespace sluice::server
