#pragma once

#include "server/common/service.h"
#include "server/routes/router.h"

namespace sluice::server {

/// /v1/auth, which nginx, Traefik and Caddy ask before they pass a request on.
void add_auth_route(Router& router, const Service& service);

}  // namespace sluice::server
