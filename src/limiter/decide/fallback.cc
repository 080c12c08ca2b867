#include "limiter/decide/fallback.h"

#include "rules/shards.h"
#include "store/upkeep/upkeep.h"

namespace sluice::detail {
namespace {

bool has_policy(const Check& check, OnFailure policy) {
  return check.label.policy.on_failure == policy && !check.claim.shadow;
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
    if (outcomes[i].blocked) continue;
    if (is_let_through(real[i])) {
      outcomes[i].fits = true;
      outcomes[i].retry_after = outcomes[i].wait = 0;
    } else if (exceeds_share(real[i], local[i])) {
      outcomes[i].retry_after = kSecond;
    }
  }
}

/// Whether the store should record a check that a failure policy decided. A bucket pays off its
/// debt at its own rate, so recording all that `allow` let through could close it for days.
bool is_owed(const Check& real, const Outcome& local, bool admitted) {
  return local.mark.at != Mark::kUncounted ||
         (admitted && is_let_through(real) && !real.claim.quota.is_bucket());
}

}  // namespace

Fallback::Fallback(const Context& context)
    : context_(context),
      arrears_(context.store->upkeep() != nullptr ? &context.store->upkeep()->arrears() : nullptr) {
}

void Fallback::decide(Part& part, bool may_charge) {
  const Checks& checks = checks_of(*part.operation);
  Checks local = counters_.localised(checks);
  for (std::size_t i = 0; i < checks.size(); ++i) {
    if (has_policy(checks[i], OnFailure::deny) ||
        (!local[i].claim.shadow && exceeds_share(checks[i], local[i])))
      return;
    if (has_policy(checks[i], OnFailure::local)) warn_of_unknown_share();
  }
  const Acquire* acquire = may_charge ? std::get_if<Acquire>(part.operation.get()) : nullptr;
  if (!allowances_.take(checks, acquire != nullptr ? 1 : 0)) return;
  counters_.refresh(checks, local);
  for (Check& check : local) {
    if (spares_room(check)) check.claim.cost = 0;
  }

  const OperationPtr look = make_operation(Peek{.checks = local});
  const bool provisional = acquire != nullptr && acquire->provisional;
  const Outcomes untouched = provisional ? memory_.execute(*look).outcomes : Outcomes();
  part.local = acquire != nullptr
                   ? make_operation(Acquire{.checks = local, .ticket = acquire->ticket})
                   : look;
  Result result = memory_.execute(*part.local);
  result.if_refused.assign(untouched.begin(), untouched.end());
  apply_policies(checks, local, result.outcomes);
  apply_policies(checks, local, result.if_refused);
  if (acquire != nullptr && !result.admitted) allowances_.put_back(checks);
  if (acquire != nullptr && result.status == Status::ok) owe(part, result);
  part.result = std::move(result);
}

// A rule that does not deny can do without its counter, so it leaves the last room to those that
// do.
bool Fallback::spares_room(const Check& local) const {
  if (!local.claim.shadow) return false;
  const Occupancy occupancy = memory_.occupancy();
  return occupancy.keys >= occupancy.max_keys / 2;
}

void Fallback::owe(const Part& part, const Result& local_result) {
  if (arrears_ == nullptr) return;
  LocalAnswer answer{.asked = part.operation,
                     .in_doubt = part.result.in_doubt,
                     .admitted = local_result.admitted,
                     .outcomes = local_result.outcomes};
  const Micros now = context_.store->upkeep()->now();
  const Checks& checks = checks_of(*part.operation);
  for (std::size_t i = 0; i < checks.size(); ++i) {
    const Outcome& outcome = local_result.outcomes[i];
    // A repeat of the id reads this outcome beside the real quota, not this instance's share.
    answer.outcomes[i].set_used(checks[i].claim.quota,
                                outcome.used(checks_of(*part.local)[i].claim.quota));
    const Amount cost =
        is_owed(checks[i], outcome, local_result.admitted) ? checks[i].claim.cost : 0;
    answer.charges.push_back(
        {.amount = cost, .until = now + span_of_charge(checks_of(*part.local)[i], cost, outcome)});
  }
  arrears_->add(std::move(answer));
}

/// For how long a charge that was just made can affect an answer.
Micros Fallback::span_of_charge(const Check& local, Amount cost, const Outcome& outcome) const {
  const Quota& quota = local.claim.quota;
  const bool is_fixed = quota.algorithm == Algorithm::fixed_window;
  if (!is_fixed && !quota.is_bucket()) return quota.window;
  if (outcome.reset_after > 0) return outcome.reset_after;
  const Micros now = context_.clock.unix_time();
  Counter alone = unused_counter(quota.algorithm);
  correct(alone, quota, now, {}, std::max<Amount>(1, cost));
  return expires_at(alone, quota) - now;
}

void Fallback::take_back(const Part& part, CheckFilter wanted) {
  const auto* local = std::get_if<Acquire>(part.local.get());
  if (local == nullptr) return;
  take_backs_.take_back(*local, part.result.outcomes, wanted);
  const auto& asked = std::get<Acquire>(*part.operation);
  allowances_.put_back(asked.checks);
  if (arrears_ == nullptr) return;
  const auto was_owed = [&](const Check& check) {
    const auto place = static_cast<std::size_t>(&check - asked.checks.data());
    return wanted(check) && is_owed(check, part.result.outcomes[place], true);
  };
  if (arrears_->take_back(*part.operation, was_owed) || !asked.ticket || asked.id) return;
  const std::vector<Micros> no_overruns(asked.checks.size());
  arrears_->settle(undoing(asked, {}, wanted), no_overruns);
}

void Fallback::reset(const Check& check) {
  take_backs_.forget(check.key);
  // If the store missed the reset, what it last said must not come back here later.
  Checks local = counters_.localised({check});
  counters_.refresh({check}, local);
  memory_.execute(Reset{.checks = {check}});
}

void Fallback::use_ticket(Part& part) {
  if (memory_.key_count() == 0) return;
  Operation local = *part.operation;
  auto* settle = std::get_if<Settle>(&local);
  Checks& checks = settle != nullptr ? settle->checks : std::get<Renew>(local).checks;
  checks = counters_.localised(std::move(checks));
  for (std::size_t i = 0; settle != nullptr && i < checks.size(); ++i) {
    if (spares_room(checks[i]))
      settle->actual[i] = std::min(settle->actual[i], checks[i].claim.cost);
  }
  Result result = memory_.execute(local);
  if (result.status == Status::unknown_ticket) return;
  const bool was_open = result.status != Status::already_settled;
  part.result = std::move(result);
  part.answered = true;
  if (arrears_ == nullptr || !was_open) return;
  if (settle == nullptr) {
    arrears_->renew(part.operation);
    return;
  }
  Outcomes outcomes = memory_.execute(Peek{.checks = checks}).outcomes;
  outcomes.resize(checks.size());
  std::vector<Micros> spans;
  spans.reserve(checks.size());
  for (std::size_t i = 0; i < checks.size(); ++i)
    spans.push_back(span_of_charge(checks[i], settle->actual[i], outcomes[i]));
  arrears_->settle(part.operation, spans);
}

void Fallback::warn_of_unknown_share() {
  if (context_.settings.local_share || context_.store->has_counted_instances() ||
      has_warned_of_share_.test_and_set())
    return;
  context_.store->log(
      LogLevel::warning,
      "Redis has not said how many instances there are, so until it answers this one "
      "allows each whole limit; set --local-share (LimiterOptions::local_share) to "
      "give it less");
}

}  // namespace sluice::detail
