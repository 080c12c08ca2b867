#pragma once

#include "limiter/server_api.h"
#include "server/proxy/proxied_call.h"

namespace sluice::server {

/// The call's attributes as the rules see them on this upstream.
Attributes attributes_at(const ProxiedCall& call, const Upstream& upstream);

/// Matches the rules, and gives each check its cost. Throws a Refusal, also for a call that would
/// get past a budget: one without a price, or one whose usage could not be read.
Destination plan_destination(const ProxiedCall& call, const UpstreamPtr& upstream,
                             const Attributes& attributes, const detail::Amendments& amendments);

}  // namespace sluice::server
