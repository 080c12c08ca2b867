#pragma once

#include "rules/check.h"

namespace sluice::server {

/// For hooks that never learn how a call ended. Drops the shadow rules that need to know. If an
/// enforced one needs to, logs and returns the complaint.
///
/// `knows_costs` says that the hook is told the cost in any unit.
std::optional<std::string> find_unsettled(detail::Checks& checks, std::string_view via,
                                          bool knows_costs);

}  // namespace sluice::server
