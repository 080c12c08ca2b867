#pragma once

#include "server/common/service.h"
#include "server/routes/router.h"

namespace sluice::server {

/// The routes under /v1 that take JSON, and the health checks.
void add_api_routes(Router& router, const Service& service);

}  // namespace sluice::server
