#pragma once

#include <string>
#include <vector>

#include "server/proxy/proxied_call.h"

namespace sluice::server {

// Which headers cross the proxy.

/// The request line and headers for the upstream, with the empty line.
std::string upstream_head(const ProxiedCall& call, const Upstream& upstream);

/// Whole lines for the client, without the headers in `dropped`.
std::string client_headers(const Head& reply, std::vector<std::string_view> dropped);

}  // namespace sluice::server
