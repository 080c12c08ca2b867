#pragma once

#include <span>

#include "server/proxy/proxied_call.h"

namespace sluice::server {

/// A POST's route, as its own path shows it or else the path that an upstream would get.
std::optional<ModelRoute> route_of(const Head& head, std::span<const UpstreamPtr> upstreams);

/// Reads the body of a call that has a route, and sets its attribute `model`.
///
/// Throws a Refusal for a body that it cannot read. A path that an ordinary service could have is
/// refused only if the rules depend on the model; otherwise its route becomes the unknown one.
void read_call(ProxiedCall& call, std::size_t most_body_bytes);

}  // namespace sluice::server
