#pragma once

#include "server/common/service.h"
#include "server/routes/router.h"

namespace sluice::server {

void add_explain_route(Router& router, const Service& service);

}  // namespace sluice::server
