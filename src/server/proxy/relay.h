#pragma once

#include <absl/time/time.h>

#include <functional>
#include <vector>

#include "server/models/usage.h"
#include "server/monitor/monitor.h"
#include "server/proxy/proxied_call.h"
#include "server/proxy/upstream_call.h"
#include "sluice/decision.h"

namespace sluice::server {

/// An admitted call on its way to one upstream. What it refers to must live until the leg has ended
/// and the client has been told.
struct Leg {
  const ProxiedCall& call;
  const Destination& destination;
  const Decision& admission;
  absl::Time admitted_at;
  UpstreamRequest request;
  /// Whole lines for the client.
  std::string limit_headers;
  /// Another upstream could take the call, so a refusal is kept from the client for now.
  bool has_fallback = false;
};

/// How a leg ended.
struct LegEnd {
  /// What the client is told, or 0 if it left before that.
  int status = 0;
  Charge charge;
  detail::Ending ending = detail::Ending::unseen;
  detail::Pushback pushback;
  /// The upstream turned the call down, and the client has been sent nothing.
  bool refused = false;
  /// Sends the client the rest, or cuts it off. For the connection's thread, at most once.
  std::function<void()> tell_client;
};

/// Sends the call and streams the reply back, up to its last bytes. Calls `done` once, however the
/// leg ends, on the connection's thread.
void relay(const LinkSettings& links, Monitor& monitor, LoneRefusals& refusals, Leg leg,
           std::function<void(LegEnd)> done);

}  // namespace sluice::server
