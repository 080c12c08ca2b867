#pragma once

#include <string>

#include "server/monitor/monitor.h"
#include "server/proxy/lone_refusals.h"
#include "server/proxy/model_request.h"
#include "server/proxy/open_estimates.h"
#include "server/proxy/upstream_call.h"
#include "sluice/ticket.h"

namespace sluice::server {

/// A request that is ready for the upstream.
struct ProxiedCall {
  ExchangePtr exchange;
  ConfigPtr config;
  UpstreamRequest request;
  ModelApi api = ModelApi::none;
  Tokens estimate;
  detail::Amount unseen_input = 0;
  OpenEstimates::Claims claims;
  bool added_usage = false;
  /// Set if any of its rules has `adapt`.
  std::optional<LoneRefusals::Caller> adapts;

  // Once it is admitted.
  Ticket ticket;
  std::shared_ptr<void> open_estimate;
  std::string limit_headers;
};

/// Sends the call, streams the reply back, and settles the ticket once, however it ends.
void relay(const Upstream& upstream, Monitor& monitor, LoneRefusals& refusals, ProxiedCall call);

}  // namespace sluice::server
