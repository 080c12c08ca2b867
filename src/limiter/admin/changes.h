#pragma once

#include <vector>

#include "limiter/decide/context.h"
#include "rules/rule_set.h"
#include "sluice/admin.h"

// Limiter::set_overrides and set_bans. A list is checked whole, and then sent in pieces small
// enough that no decision waits long behind one.
namespace sluice::detail {

CallStatus set_overrides(const Context& context, const RuleSet& rules,
                         const std::vector<StoredOverride>& items);
CallStatus set_bans(const Context& context, const RuleSet& rules, const std::vector<Ban>& items);

}  // namespace sluice::detail
