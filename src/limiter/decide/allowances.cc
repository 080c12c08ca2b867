#include "limiter/decide/allowances.h"

#include <fmt/format.h>

#include "support/text.h"

namespace sluice::detail {

bool is_let_through(const Check& check) {
  return check.label.policy.on_failure == OnFailure::allow && !check.claim.shadow &&
         check.claim.cost <= check.claim.quota.capacity();
}

bool Allowances::take(const Checks& checks, std::int64_t count) {
  const Backend& store = *context_.store;
  const std::scoped_lock lock(mutex_);
  const Micros now = context_.clock.now();
  for (const Check& check : checks) {
    if (!is_let_through(check)) continue;
    Allowance& allowance = by_rule_[check.label.name];
    // A slow call now and then opens no breaker, and is not one long outage.
    const bool calm = store.ready() && now - allowance.last_asked > kSecond;
    if (allowance.began == 0 || calm || allowance.recoveries != store.recoveries()) {
      allowance = {.recoveries = store.recoveries(), .began = now};
    }
    allowance.last_asked = now;
    if (allowance.used < context_.settings.allow_count &&
        now - allowance.began < to_micros(context_.settings.allow_for)) {
      continue;
    }
    if (!std::exchange(allowance.reported, true)) {
      store.log(LogLevel::error, fmt::format("rule {} has allowed all that it may without Redis, "
                                             "and now denies",
                                             in_quotes(check.label.name)));
    }
    return false;
  }
  for (const Check& check : checks) {
    if (is_let_through(check)) by_rule_[check.label.name].used += count;
  }
  return true;
}

void Allowances::put_back(const Checks& checks) {
  const std::scoped_lock lock(mutex_);
  for (const Check& check : checks) {
    if (is_let_through(check)) --by_rule_[check.label.name].used;
  }
}

}  // namespace sluice::detail
