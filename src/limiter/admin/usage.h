#pragma once

#include <string_view>

#include "limiter/decide/context.h"
#include "rules/rule_set.h"
#include "sluice/admin.h"

namespace sluice::detail {

/// Limiter::usage. It scans the store for the rule's keys, a few hundred at a time, and peeks at
/// them as a request would. So it needs no index, and decisions pay nothing for it.
Page<KeyUsage> list_usage(const Context& context, const RuleSet& rules, std::string_view rule,
                          double above, std::string_view cursor);

}  // namespace sluice::detail
