#pragma once

#include "rules/check.h"
#include "rules/past_overrides.h"
#include "rules/rule_set.h"

// The one place that says which quota a rule gives a request.
namespace sluice::detail {

/// The place among the rule's variants of the first override that holds, or else 0.
std::size_t resolve_variant(const CompiledRule& rule, const Attributes& attributes);

/// Gives a ticket's check the quota that its counter has under the rule as it is now.
///
/// The request's attributes are gone by then. If a reload leaves it open which override applies,
/// this takes the quota that cannot free anything too early.
void resolve_again(const CompiledRule& rule, const PastOverrides& past, Check& check);

}  // namespace sluice::detail
