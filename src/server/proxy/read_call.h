#pragma once

#include <span>

#include "server/proxy/proxied_call.h"

namespace sluice::server {

/// A POST's route, as its own path shows it or else the path that an upstream would get.
std::optional<ModelRoute> route_of(const Head& head, std::span<const UpstreamPtr> upstreams);

/// Reads the body of a call with a route, and sets its attribute `model`. With `must_know` false,
/// nothing depends on what the body says, and only a model API's own paths are refused for a bad
/// one. Throws a Refusal.
void read_call(ProxiedCall& call, std::size_t most_body_bytes, bool must_know);

}  // namespace sluice::server
