#include "limiter/decide/local/local_tier.h"

#include <algorithm>

namespace sluice::detail {

bool LocalTier::is_needed_for(const Request& request) const {
  return request.intent == Intent::acquire &&
         std::ranges::any_of(request.checks,
                             [](const Check& check) { return check.label.shortcuts.local(); });
}

void LocalTier::handle(Request&& request, VerdictDone&& done) {
  attempt(std::move(request), std::move(done), true);
}

LocalKeyPtr LocalTier::key_for(const Check& check, Micros now, Errands& errands) {
  auto* entry = keys_.find(check.key);
  if (entry == nullptr) {
    keys_.review_one(now);
    keys_.review_one(now);
    auto key = std::make_shared<LocalKey>();
    key->check = check;
    // When the table is full nothing is remembered, and the store decides.
    if (keys_.size() < kMaxKeys) keys_.put(check.key, key, key->worth_keeping_until(now));
    used_ = true;
    return key;
  }
  LocalKeyPtr& key = entry->value;
  keys_.set_expiry(*entry, key->worth_keeping_until(now));
  if (key->check.claim.quota != check.claim.quota) {
    // What was granted or denied under another quota does not hold.
    supply_.hand_back(*key, key->stock.remove_expired(INT64_MAX), errands);
    key->is_replaced = true;
    key = std::make_shared<LocalKey>();
    key->check = check;
  }
  key->check.label.shortcuts = check.label.shortcuts;
  key->check.claim.cost = check.claim.cost;
  return key;
}

void LocalTier::examine(const Request& request, const Check& check, Step& step, Micros now) {
  LocalKey& key = *step.key;
  const Amount cost = check.claim.cost;
  step.outcome = key.last_seen(now);
  if (const Micros wait = guards_.wait(check, now); wait != 0) {
    step.outcome = key.denial(0, wait, now);
    step.outcome.reset_after = std::max(wait, step.outcome.reset_after);
    step.prefetches = false;
    return;
  }
  step.from_stock = step.prefetches && key.stock.available(now) >= cost;
  if (step.from_stock || request.id) return;
  std::optional<Outcome> denial =
      step.prefetches ? key.gathering_denial(context_.store->instances(), now) : std::nullopt;
  if (!denial) denial = key.remembered_denial(cost, now);
  if (denial) step.outcome = *denial;
}

std::optional<std::size_t> LocalTier::awaited_block(const Steps& steps, Micros deadline, bool fresh,
                                                    Micros now, Errands& errands) {
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const LocalKeyPtr& key = steps[i].key;
    if (steps[i].from_stock || !steps[i].prefetches) continue;
    // Requests that one block did not cover wait for the next if they have time. Sent singly, they
    // would delay that block, so that still more would miss it.
    if (deadline < key->least_deadline(context_.timeout, now) && (!fresh || context_.timeout > 0)) {
      if (fresh) supply_.plan_refill(key, now, errands);
      continue;
    }
    if (supply_.plan_refill(key, now, errands, deadline) && key->waiting.size() < kMostWaiting &&
        key->refill_deadline <= deadline)
      return i;
  }
  return std::nullopt;
}

void LocalTier::attempt(Request&& request, VerdictDone&& done, bool fresh) {
  // A ticket or an id records where each charge went in the store, so its charges are made there.
  const bool may_use_stock = !request.id && !request.wants_ticket();
  const auto taking = std::make_shared<Taking>();
  Steps& steps = taking->steps;
  Errands errands;
  std::unique_lock lock(mutex_);
  const Micros now = context_.clock.now();
  for (const Check& check : request.checks) {
    const Claim& claim = check.claim;
    Step& step = steps.emplace_back();
    step.key = key_for(check, now, errands);
    step.generation = step.key->generation;
    step.prefetches = may_use_stock && check.label.shortcuts.prefetch > 0 && claim.cost > 0 &&
                      claim.cost <= claim.quota.capacity();
    examine(request, check, step, now);
    if (step.prefetches && fresh) step.key->stock.note_demand(claim.quota, claim.cost, now);
  }
  const bool fits = std::ranges::all_of(steps, [](const Step& step) { return step.outcome.fits; });

  if (const auto place =
          fits ? awaited_block(steps, request.deadline, fresh, now, errands) : std::nullopt) {
    const Micros deadline = request.deadline;
    LocalKey::Waiter waiter{.cost = request.checks[*place].claim.cost};
    waiter.go_on = [this, later = std::move(request), done = std::move(done)]() mutable {
      attempt(std::move(later), std::move(done), false);
    };
    steps[*place].key->waiting.emplace(deadline, std::move(waiter));
    lock.unlock();
    errands.run();
    return;
  }

  for (std::size_t i = 0; fits && i < steps.size(); ++i) {
    Step& step = steps[i];
    const Check& check = request.checks[i];
    step.guard_mark = guards_.charge(check, now);
    if (!step.from_stock) continue;
    step.taken = step.key->stock.take(check.claim.cost, now);
    step.outcome = step.key->last_seen(now);
    supply_.plan_refill(step.key, now, errands);
  }
  lock.unlock();
  errands.run();

  taking->checks = std::exchange(request.checks, {});
  taking->revocable = request.revocable;
  if (fits && !std::ranges::all_of(steps, &Step::from_stock)) {
    ask_next(std::move(request), taking, std::move(done));
    return;
  }
  Verdict verdict{.reason = fits ? Reason::ok : Reason::over_limit};
  complete(taking, verdict);
  done(std::move(verdict));
}

void LocalTier::ask_next(Request&& request, const TakingPtr& taking, VerdictDone&& done) {
  for (std::size_t i = 0; i < taking->steps.size(); ++i) {
    if (!taking->steps[i].from_stock) request.checks.push_back(taking->checks[i]);
  }
  next().decide(std::move(request),
                [this, taking, done = std::move(done)](Verdict&& verdict) mutable {
                  learn(*taking, verdict);
                  if (!verdict.admitted()) give_back(*taking);
                  complete(taking, verdict);
                  done(std::move(verdict));
                });
}

void LocalTier::learn(Taking& taking, const Verdict& verdict) {
  if (verdict.earlier) return;
  const std::scoped_lock lock(mutex_);
  const Micros now = context_.clock.now();
  const auto* outcome = verdict.outcomes.begin();
  for (std::size_t i = 0; i < taking.steps.size(); ++i) {
    Step& step = taking.steps[i];
    if (step.from_stock) continue;
    step.outcome = *outcome++;
    if (!verdict.degraded) step.key->learn(step.outcome, taking.checks[i].claim.cost, now);
  }
}

void LocalTier::give_back(Taking& taking) {
  Errands errands;
  {
    const std::scoped_lock lock(mutex_);
    const Micros now = context_.clock.now();
    for (std::size_t i = 0; i < taking.steps.size(); ++i) {
      Step& step = taking.steps[i];
      const Check& check = taking.checks[i];
      LocalKey& key = *step.key;
      guards_.refund(check, step.guard_mark, now);
      if (!step.from_stock || step.generation != key.generation) continue;
      const Amount most = check.label.shortcuts.prefetch - key.on_order;
      supply_.hand_back(key, key.stock.put_back(step.taken, most, now), errands);
      step.outcome = key.last_seen(now);
    }
  }
  errands.run();
}

void LocalTier::complete(const TakingPtr& taking, Verdict& verdict) {
  verdict.checks = {taking, &taking->checks};
  verdict.outcomes.clear();
  for (std::size_t i = 0; i < taking->steps.size(); ++i) {
    const Step& step = taking->steps[i];
    verdict.outcomes.push_back(step.outcome);
    if (step.from_stock && !verdict.origins.empty())
      verdict.origins.emplace(verdict.origins.begin() + static_cast<std::ptrdiff_t>(i));
  }
  if (!taking->revocable || !verdict.admitted()) return;
  verdict.undo.emplace_back([this, taking](CheckFilter /*wanted*/) {
    give_back(*taking);
    for (const Check& check : taking->checks) on_refund(check.key);
  });
}

void LocalTier::on_refund(const std::string& key) {
  if (!used_) return;
  const std::scoped_lock lock(mutex_);
  if (auto* entry = keys_.find(key)) entry->value->forget_denial();
}

void LocalTier::on_reset(const Check& check) {
  const std::scoped_lock lock(mutex_);
  guards_.reset(check);
  auto* entry = keys_.find(check.key);
  if (entry == nullptr) return;
  LocalKey& key = *entry->value;
  key.forget_denial();
  key.stock.remove_expired(INT64_MAX);
  ++key.generation;
}

void LocalTier::on_reload() {
  Errands errands;
  {
    const std::scoped_lock lock(mutex_);
    keys_.for_each([&](const LocalKeyPtr& key) {
      key->forget_denial();
      supply_.hand_back(*key, key->stock.remove_expired(INT64_MAX), errands);
    });
  }
  errands.run();
}

void LocalTier::on_shutdown() {
  {
    const std::scoped_lock lock(mutex_);
    supply_.close();
  }
  on_reload();
}

}  // namespace sluice::detail
