#include "limiter/fallback.h"

#include <fmt/format.h>

#include <cmath>

#include "support/text.h"

namespace sluice::detail {
namespace {

bool has_policy(const Check& check, OnFailure policy) {
  return check.label.on_failure == policy && !check.claim.shadow;
}

// A cost that could never pass needs no Redis to be denied.
bool is_let_through(const Check& check) {
  return has_policy(check, OnFailure::allow) && check.claim.cost <= check.claim.quota.capacity();
}

}  // namespace

Amount Fallback::share_of(Amount whole) const {
  if (!settings_.local_share) return whole / store_.instances();
  // In billionths, so that 0.29 of 100 is 29 and not 28.
  constexpr std::int64_t kScale = 1'000'000'000;
  return static_cast<Amount>(Wide{whole} * std::llround(*settings_.local_share * kScale) / kScale);
}

std::shared_ptr<Operation> Fallback::localised(const Operation& operation) const {
  auto local = std::make_shared<Operation>(operation);
  const auto at_least_one = [&](Amount whole) {
    return std::max(std::min<Amount>(whole, 1), share_of(whole));
  };
  for (Check& check : local->checks) {
    Quota& quota = check.claim.quota;
    if (is_let_through(check)) {
      // Counted like a shadow rule, so that its ticket can be settled.
      check.claim.shadow = true;
    } else if (share_of(quota.limit) != quota.limit) {
      const bool queues = quota.algorithm == Algorithm::leaky_bucket;
      quota.limit = at_least_one(quota.limit);
      quota.depth = queues ? share_of(quota.depth) : at_least_one(quota.depth);
      quota.depth_fraction = 0;
    }
  }
  return local;
}

bool Fallback::take_allowances(const Checks& checks, std::int64_t count) {
  const std::scoped_lock lock(mutex_);
  const Micros now = store_.scheduler()->now();
  for (const Check& check : checks) {
    if (!is_let_through(check)) continue;
    Allowance& allowance = allowances_[check.label.name];
    // A slow call now and then opens no breaker, and is not one long outage.
    const bool calm = store_.ready() && now - allowance.last_asked > kSecond;
    if (allowance.began == 0 || calm || allowance.recoveries != store_.recoveries()) {
      allowance = {.recoveries = store_.recoveries(), .began = now};
    }
    allowance.last_asked = now;
    if (allowance.used < settings_.allow_count &&
        now - allowance.began < to_micros(settings_.allow_for)) {
      continue;
    }
    if (!std::exchange(allowance.reported, true)) {
      store_.log(LogLevel::error, fmt::format("rule {} has allowed all that it may without Redis, "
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

void Fallback::decide(Part& part, bool charging) {
  const Checks& checks = part.operation->checks;
  const auto denies = [](const Check& check) { return has_policy(check, OnFailure::deny); };
  if (std::ranges::any_of(checks, denies) || !take_allowances(checks, charging ? 1 : 0)) return;

  const std::shared_ptr<Operation> local = localised(*part.operation);
  if (!charging) local->verb = Verb::peek;
  Result result = memory_.execute(*local);
  if (charging && !result.admitted) return_allowances(local->checks);
  for (std::size_t i = 0; i < result.outcomes.size(); ++i) {
    Outcome& outcome = result.outcomes[i];
    const Claim& claim = checks[i].claim;
    if (is_let_through(checks[i])) {
      outcome.fits = true;
      outcome.retry_after = outcome.wait = 0;
    } else if (outcome.retry_after == Outcome::kNever && claim.cost <= claim.quota.capacity()) {
      // Too large for this instance's share, but it may pass when Redis is back.
      outcome.retry_after = kSecond;
      if (!claim.shadow) return;
    }
  }
  // Without an id, the store itself takes back what it may have issued.
  if (part.result.in_doubt && result.admitted && !local->id.key.empty() &&
      !local->ticket.key.empty())
    note_twin(local->ticket);
  part.operation = local;
  part.result = std::move(result);
  part.local = true;
}

Outcomes Fallback::give_back(const Part& part) {
  Operation look{.verb = Verb::peek, .checks = part.operation->checks};
  if (part.operation->verb == Verb::acquire) {
    memory_.execute(*undoing(*part.operation, part.result.outcomes));
    return_allowances(look.checks);
  }
  Outcomes outcomes = memory_.execute(look).outcomes;
  for (std::size_t i = 0; i < outcomes.size(); ++i) {
    outcomes[i].fits = part.result.outcomes[i].fits;
    outcomes[i].retry_after = part.result.outcomes[i].retry_after;
  }
  return outcomes.empty() ? part.result.outcomes : outcomes;
}

void Fallback::use_ticket(Part& part) {
  if (memory_.key_count() == 0) return;
  Result result = memory_.execute(*localised(*part.operation));
  if (result.status == Status::unknown_ticket) return;
  part.result = std::move(result);
  part.answered = part.local = true;
}

void Fallback::note_twin(const Record& ticket) {
  const std::scoped_lock lock(mutex_);
  const Micros now = store_.scheduler()->now();
  while (twins_.review_one(twins_.size() < 100'000 ? now : INT64_MAX)) {
  }
  twins_.put(ticket.key, true, now + ticket.lifetime);
}

bool Fallback::has_twin(const Record& ticket) {
  const std::scoped_lock lock(mutex_);
  return twins_.find(ticket.key) != nullptr;
}

}  // namespace sluice::detail
