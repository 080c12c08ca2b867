#pragma once

#include "server/app/serve.h"
#include "server/http/connection_budget.h"

namespace sluice::server {

/// Logs the bounds that the limit on open files sets, if it sets any, and warns of each flag that
/// asks for more than the connections allow.
void report_connection_bounds(const ConnectionBudget& budget, const ServeSettings& settings);

}  // namespace sluice::server
