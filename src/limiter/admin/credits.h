#pragma once

#include <string_view>

#include "limiter/decide/context.h"
#include "rules/rule_set.h"
#include "sluice/admin.h"

namespace sluice::detail {

struct Credit {
  std::string_view rule;
  const Attributes& attributes;
  Amount amount = 0;
  std::string_view id;
};

/// Limiter::credit. A credit is an amendment that ends when the key's current period does.
CallStatus give_credit(const Context& context, const RuleSet& rules, const Credit& credit);

}  // namespace sluice::detail
