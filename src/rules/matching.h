#pragma once

#include <optional>
#include <string>
#include <vector>

#include "rules/amendments.h"
#include "rules/check.h"
#include "rules/past_overrides.h"
#include "rules/request_checks.h"
#include "rules/rule_set.h"

namespace sluice::detail {

/// Adds a check for each rule that applies to the request, in order, or says why it is invalid.
std::optional<Fault> match_rules(const RuleSet& rules, const Amendments& amendments,
                                 const Attributes& attributes, const Cost& cost, Checks& checks);

/// The same without the bounds on the number and the length of the attributes.
std::optional<Fault> match_unbounded(const RuleSet& rules, const Amendments& amendments,
                                     const Attributes& attributes, const Cost& cost,
                                     Checks& checks);

/// The same for a reset, which skips any rule that lacks an attribute or that `only` leaves out.
std::optional<Fault> match_for_reset(const RuleSet& rules, const Amendments& amendments,
                                     const Attributes& attributes,
                                     const std::vector<std::string>& only, Checks& checks);

/// Gives a ticket's checks the quotas and policies that their rules have now.
void match_again(const RuleSet& rules, const PastOverrides& past, const Amendments& amendments,
                 Checks& checks);

}  // namespace sluice::detail
