#pragma once

#include "server/envoy/envoy_service.h"
#include "server/routes/router.h"

namespace sluice::server {

/// /json and /healthcheck, as envoyproxy/ratelimit serves them.
void add_envoy_routes(Router& router, const EnvoyService& envoy);

}  // namespace sluice::server
