#pragma once

#include "rules/check.h"
#include "server/models/model_request.h"

namespace sluice::server {

/// What a call is charged until it has ended. Without a cap, the output is kept small enough for
/// the budgets in `checks`. `price` may be null.
Tokens estimate(const Endpoint& endpoint, const ModelRequest& request, const detail::Checks& checks,
                const Price* price, const ProxyPolicy& policy);

}  // namespace sluice::server
