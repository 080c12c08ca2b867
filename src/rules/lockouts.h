#pragma once

#include "algorithms/block.h"
#include "rules/spec.h"

namespace sluice::detail {

/// Throws ConfigError if the rule cannot have its `block` or its `clear_on_success`.
void check_lockout(const RuleSpec& rule);

/// For a rule that passed that check. Null if it has no `block`.
BlockSteps block_steps_of(const RuleSpec& rule);

}  // namespace sluice::detail
