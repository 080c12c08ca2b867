#pragma once

#include "server/http/head.h"

namespace sluice::server {

/// Throws a Refusal for what could reach beyond the upstream's base path, or have its key echoed.
/// `port` is the proxy's own.
void check_request_line(const Head& head, int port);

}  // namespace sluice::server
