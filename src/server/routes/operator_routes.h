#pragma once

#include "server/monitor/monitor.h"
#include "server/routes/router.h"

namespace sluice::server {

/// The dashboard and its figures, /metrics and /openapi.json.
void add_operator_routes(Router& router, const Service& service, Monitor& monitor,
                         bool has_envoy_config);

}  // namespace sluice::server
