#pragma once

#include <string>
#include <vector>

#include "rules/rule_set.h"

namespace sluice::detail {

/// An option that is valid, but does less than its author may expect beside another one.
struct RuleWarning {
  /// The rule's place in the set.
  std::size_t rule = 0;
  /// Names the rule and the field.
  std::string message;
};

/// docs/speed.md lists them.
std::vector<RuleWarning> find_warnings(const RuleSet& rules);

}  // namespace sluice::detail
