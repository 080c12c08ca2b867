#pragma once

#include "server/router.h"
#include "server/service.h"

namespace sluice::server {

/// The routes under /v1 that take JSON, and the health checks.
void add_api_routes(Router& router, const Service& service);

}  // namespace sluice::server
