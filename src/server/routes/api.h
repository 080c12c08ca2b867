#pragma once

#include "server/common/service.h"
#include "server/routes/router.h"

namespace sluice::server {

/// The routes that decide, settle and reset, and the health checks.
void add_api_routes(Router& router, const Service& service);

}  // namespace sluice::server
