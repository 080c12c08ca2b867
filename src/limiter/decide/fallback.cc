#include "limiter/decide/fallback.h"

#include <fmt/format.h>

#include <cmath>

#include "rules/shards.h"
#include "support/text.h"

namespace sluice::detail {
namespace {

bool has_policy(const Check& check, OnFailure policy) {
  return check.label.policy.on_failure == policy && !check.claim.shadow;
}

// A cost that could never pass needs no store to be denied.
bool is_let_through(const Check& check) {
  return has_policy(check, OnFailure::allow) && check.claim.cost <= check.claim.quota.capacity();
}

/// Whether the cost is too large for this instance's share, though not for the real quota.
bool exceeds_share(const Check& real, Check local) {
  if (local.shard.count > 0) {
    local.shard.number = 0;
    set_shard_quota(local, whole_quota(local), local.shard.count);
  }
  return real.claim.cost > local.claim.quota.capacity() &&
         real.claim.cost <= real.claim.quota.capacity();
}

/// Makes the local counters' outcomes say what the policies do.
void apply_policies(const Checks& real, const Checks& local, std::span<Outcome> outcomes) {
  for (std::size_t i = 0; i < outcomes.size(); ++i) {
    if (is_let_through(real[i])) {
      outcomes[i].fits = true;
      outcomes[i].retry_after = outcomes[i].wait = 0;
    } else if (exceeds_share(real[i], local[i])) {
      outcomes[i].retry_after = kSecond;
    }
  }
}

}  // namespace

Amount Fallback::share_of(Amount whole) const {
  const std::optional<double> share = context_.settings.local_share;
  if (!share) return whole / context_.store->instances();
  // In billionths, so that 0.29 of 100 is 29 and not 28.
  constexpr std::int64_t kScale = 1'000'000'000;
  return static_cast<Amount>(Wide{whole} * std::llround(*share * kScale) / kScale);
}

Checks Fallback::localised(Checks checks) const {
  const auto at_least_one = [&](Amount whole) {
    return std::max(std::min<Amount>(whole, 1), share_of(whole));
  };
  for (Check& check : checks) {
    // The share is taken of the whole limit: rounding each shard's part up would multiply it.
    Quota quota = whole_quota(check);
    if (is_let_through(check)) {
      // Counted like a shadow rule, so that its ticket can be settled.
      check.claim.shadow = true;
    } else if (share_of(quota.limit) != quota.limit) {
      const Amount limit = at_least_one(quota.limit);
      // A queue shrinks at least as much as its rate, so that no turn comes later than it could
      // have.
      quota.depth = quota.algorithm == Algorithm::leaky_bucket
                        ? std::min(share_of(quota.depth),
                                   static_cast<Amount>(Wide{quota.depth} * limit / quota.limit))
                        : at_least_one(quota.depth);
      quota.limit = limit;
      quota.depth_fraction = 0;
      check.claim.quota = quota;
      if (check.shard.count > 0)
        set_shard_quota(check, quota, usable_shards(quota, check.shard.count));
    }
  }
  return checks;
}

bool Fallback::take_allowances(const Checks& checks, std::int64_t count) {
  const Backend& store = *context_.store;
  const std::scoped_lock lock(mutex_);
  const Micros now = context_.clock.now();
  for (const Check& check : checks) {
    if (!is_let_through(check)) continue;
    Allowance& allowance = allowances_[check.label.name];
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
    if (is_let_through(check)) allowances_[check.label.name].used += count;
  }
  return true;
}

void Fallback::return_allowances(const Checks& checks) {
  const std::scoped_lock lock(mutex_);
  for (const Check& check : checks) {
    // As `localised` left it, a rule that is let through looks like a shadow rule.
    const auto found = allowances_.find(check.label.name);
    if (found != allowances_.end() && check.claim.shadow) --found->second.used;
  }
}

void Fallback::decide(Part& part, bool may_charge) {
  const OperationPtr real = part.operation;
  const Checks& checks = checks_of(*real);
  const Checks local = localised(checks);
  for (std::size_t i = 0; i < checks.size(); ++i) {
    if (has_policy(checks[i], OnFailure::deny) ||
        (!local[i].claim.shadow && exceeds_share(checks[i], local[i])))
      return;
  }
  const Acquire* acquire = may_charge ? std::get_if<Acquire>(real.get()) : nullptr;
  if (!take_allowances(checks, acquire != nullptr ? 1 : 0)) return;

  const OperationPtr look = make_operation(Peek{.checks = local});
  const bool provisional = acquire != nullptr && acquire->provisional;
  const Outcomes untouched = provisional ? memory_.execute(*look).outcomes : Outcomes();
  part.operation = acquire != nullptr
                       ? make_operation(Acquire{.checks = local, .ticket = acquire->ticket})
                       : look;
  Result result = memory_.execute(*part.operation);
  result.if_refused.assign(untouched.begin(), untouched.end());
  apply_policies(checks, local, result.outcomes);
  apply_policies(checks, local, result.if_refused);
  if (acquire != nullptr && !result.admitted) return_allowances(local);
  // Without an id, the store's client itself cancels a ticket that the store may have issued.
  if (acquire != nullptr && result.admitted && part.result.in_doubt && acquire->id &&
      acquire->ticket)
    note_doubt(*acquire->ticket);
  part.result = std::move(result);
  part.local = true;
}

void Fallback::take_back(const Acquire& acquire, const Outcomes& outcomes, CheckFilter wanted) {
  take_backs_.take_back(acquire, outcomes, wanted);
  return_allowances(acquire.checks);
}

void Fallback::reset(const Check& check) {
  take_backs_.forget(check.key);
  memory_.execute(Reset{.checks = {check}});
}

void Fallback::use_ticket(Part& part) {
  if (memory_.key_count() == 0) return;
  Operation local = *part.operation;
  auto* settle = std::get_if<Settle>(&local);
  Checks& checks = settle != nullptr ? settle->checks : std::get<Renew>(local).checks;
  checks = localised(std::move(checks));
  Result result = memory_.execute(local);
  if (result.status == Status::unknown_ticket) return;
  part.result = std::move(result);
  part.answered = part.local = true;
}

void Fallback::note_doubt(const Record& ticket) {
  constexpr std::size_t kMostInDoubt = 100'000;
  const std::scoped_lock lock(mutex_);
  const Micros now = context_.clock.now();
  while (tickets_in_doubt_.review_one(tickets_in_doubt_.size() < kMostInDoubt ? now : INT64_MAX)) {
  }
  tickets_in_doubt_.put(ticket.key, true, now + ticket.lifetime);
}

bool Fallback::may_be_in_store(const std::string& ticket_key) {
  const std::scoped_lock lock(mutex_);
  return tickets_in_doubt_.find(ticket_key) != nullptr;
}

}  // namespace sluice::detail
