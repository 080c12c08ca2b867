#pragma once

#include "rules/check.h"

namespace sluice::server {

// For hooks that never learn how a call ended. `knows_costs` says that the hook is told the cost in
// any unit.

bool needs_settling(const detail::Check& check, bool knows_costs);
std::string complaint_of_settling(const detail::Check& check, std::string_view via);

/// Drops the rules that need to know. If one of them is enforced, logs and returns the complaint.
std::optional<std::string> drop_unsettled(detail::Checks& checks, std::string_view via,
                                          bool knows_costs);

}  // namespace sluice::server
