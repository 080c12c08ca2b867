#pragma once

#include <string>

#include "server/config/config.h"
#include "server/http/message.h"
#include "server/proxy/upstream.h"

namespace sluice::server {

// Which headers cross the proxy.

/// The request line and headers for the upstream, with the empty line.
std::string upstream_head(const Exchange& exchange, const Upstream& upstream, const Config& config,
                          bool model_call, std::size_t body_bytes);

/// Whole lines for the client. `decoded` leaves out the body's coding.
std::string client_headers(const Head& reply, bool decoded);

}  // namespace sluice::server
