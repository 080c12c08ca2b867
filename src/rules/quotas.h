#pragma once

#include <string>

#include "rules/spec.h"

namespace sluice::detail {

/// Checks a rule's numbers, with `changes` laid over them, and turns them into a quota.
/// Throws ConfigError; `path` goes before the names of the fields that an override can set.
Quota make_quota(const RuleSpec& rule, const OverrideSpec& changes, const std::string& path);

/// The quota that `make_quota` made of `changes`, with another limit, and another burst unless that
/// is negative. Both must be in range.
Quota with_limit(Quota quota, const RuleSpec& rule, const OverrideSpec& changes, Amount limit,
                 Amount burst);

}  // namespace sluice::detail
