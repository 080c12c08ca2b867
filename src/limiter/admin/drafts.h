#pragma once

#include <optional>
#include <string>

#include "rules/amendments.h"
#include "rules/request_checks.h"
#include "sluice/admin.h"

// Checks one override or ban, and turns it into the amendment that the store keeps.
namespace sluice::detail {

struct Draft {
  Amendment amendment;
  /// Says which part of the item has no effect, if any.
  std::string remark;
};

std::optional<Fault> draft_of(const StoredOverride& item, const RuleSet& rules,
                              const Amendments& known, Draft& draft);
std::optional<Fault> draft_of(const Ban& item, const RuleSet& rules, const Amendments& known,
                              Draft& draft);

}  // namespace sluice::detail
