#include "limiter/local_tier.h"

#include <algorithm>

#include "limiter/core.h"

namespace sluice::detail {
namespace {

/// A ticket or an id records where each charge went in Redis, so its charges are made there.
bool may_use_stock(const Operation& whole, const Check& check) {
  return check.label.shortcuts.prefetch > 0 && check.claim.cost > 0 && whole.ticket.key.empty() &&
         whole.id.key.empty() && check.claim.cost <= check.claim.quota.capacity();
}

void hand_back(const CorePtr& core, LocalKey& key, Micros time,
               std::vector<absl::AnyInvocable<void()>>& errands) {
  for (const Stock::Block& block : key.stock.remove_expired(time)) {
    auto refund =
        std::make_shared<Operation>(Operation{.verb = Verb::refund, .checks = {key.check}});
    Check& check = refund->checks.front();
    check.claim.cost = block.granted;
    check.actual = block.granted - block.left;
    check.mark = block.mark;
    errands.emplace_back([core, refund] { core->store->submit(refund, [core](Result&&) {}); });
    key.forget_denial();
  }
}

/// Ends a request that the tier denies.
void deny(const CorePtr& core, const OperationPtr& whole, Outcomes outcomes, VerdictDone done) {
  auto conclude = [core, whole, outcomes = std::move(outcomes),
                   done = std::move(done)](Verdict&& look) mutable {
    if (look.result.status == Status::repeated) {
      done(std::move(look));
      return;
    }
    auto attempts = std::make_shared<Operation>();
    for (const Check& check : whole->checks) {
      if (check.claim.counts_attempts) attempts->checks.push_back(check);
    }
    if (!attempts->checks.empty()) transact(core, attempts, [](Verdict&&) {});
    done({.result = {.outcomes = std::move(outcomes)}});
  };
  if (whole->id.key.empty()) {
    conclude({});
    return;
  }
  // An id that was admitted before keeps its answer.
  transact(core,
           std::make_shared<Operation>(
               Operation{.verb = Verb::peek, .checks = whole->checks, .id = whole->id}),
           std::move(conclude));
}

void run_all(std::vector<absl::AnyInvocable<void()>>& actions) {
  for (auto& action : actions) action();
}

}  // namespace

LocalTier::KeyPtr LocalTier::key_for(const Check& check, Micros now) {
  auto* entry = keys_.find(check.key);
  if (entry == nullptr) {
    keys_.review_one(now);
    keys_.review_one(now);
    auto key = std::make_shared<LocalKey>();
    key->check = check;
    // With no room, nothing is remembered and Redis decides.
    if (keys_.size() < kMaxKeys) keys_.put(check.key, key, key->worth_keeping_until(now));
    used_ = true;
    return key;
  }
  keys_.set_expiry(*entry, entry->value->worth_keeping_until(now));
  if (entry->value->check.claim.quota != check.claim.quota) {
    // What was granted or denied under other numbers does not hold. Its timers hand the stock back.
    entry->value = std::make_shared<LocalKey>();
    entry->value->check = check;
  }
  return entry->value;
}

LocalTier::Step LocalTier::examine(const Core& core, const Operation& whole, const Check& check,
                                   Micros now, bool fresh) {
  Step step{.key = key_for(check, now)};
  LocalKey& key = *step.key;
  key.check.label.shortcuts = check.label.shortcuts;
  key.check.claim.cost = check.claim.cost;
  const Amount cost = check.claim.cost;
  step.outcome = key.last_seen(now);
  if (const Micros wait = guards_.wait(check, now); wait != 0) {
    step.outcome = {.reset_after = std::max(wait, step.outcome.reset_after), .retry_after = wait};
    return step;
  }
  if (may_use_stock(whole, check)) {
    if (fresh) key.stock.note_demand(check.claim.quota, cost, now);
    step.from_stock = key.stock.available(now) >= cost;
    if (const auto denial =
            step.from_stock ? std::nullopt : key.gathering_denial(core.store->instances(), now)) {
      step.outcome = *denial;
      return step;
    }
  }
  if (!step.from_stock && whole.id.key.empty()) {
    step.outcome = key.remembered_denial(cost, now).value_or(step.outcome);
  }
  return step;
}

void LocalTier::attempt(const CorePtr& core, const OperationPtr& whole, VerdictDone done,
                        bool fresh) {
  const Checks& checks = whole->checks;
  Errands errands;
  Steps steps;
  std::unique_lock lock(mutex_);
  const Micros now = core->scheduler().now();
  for (const Check& check : checks) steps.push_back(examine(*core, *whole, check, now, fresh));
  const bool fits = std::ranges::all_of(steps, [](const Step& step) { return step.outcome.fits; });

  for (std::size_t i = 0; fits && i < steps.size(); ++i) {
    const KeyPtr& key = steps[i].key;
    if (steps[i].from_stock || !may_use_stock(*whole, checks[i])) continue;
    const Micros deadline = deadline_of(*whole, *core->store);
    // Those whom one block did not reach wait for the next if they have time. Sent singly, they
    // would delay that block, so that still more miss it.
    if (!fresh && deadline < key->least_deadline(core->store->timeout(), now)) continue;
    if (!plan_refill(core, key, now, errands, deadline) || key->waiting.size() >= kMostWaiting ||
        key->refill_deadline > deadline)
      continue;
    auto later = std::make_shared<Operation>(*whole);
    later->deadline = deadline;
    key->waiting.emplace(
        deadline, LocalKey::Waiter{.cost = checks[i].claim.cost,
                                   .go_on = [this, core, later, done = std::move(done)]() mutable {
                                     attempt(core, later, std::move(done), false);
                                   }});
    lock.unlock();
    run_all(errands);
    return;
  }

  Outcomes outcomes;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    Step& step = steps[i];
    if (fits) guards_.add(checks[i], checks[i].claim.cost, now);
    if (fits && step.from_stock) {
      step.draw = step.key->stock.take(checks[i].claim.cost, now);
      step.outcome = step.key->last_seen(now);
      plan_refill(core, step.key, now, errands);
    }
    outcomes.push_back(step.outcome);
  }
  lock.unlock();
  run_all(errands);
  if (!fits) {
    deny(core, whole, std::move(outcomes), std::move(done));
  } else if (std::ranges::all_of(steps, &Step::from_stock)) {
    done({.result = {.admitted = true, .outcomes = std::move(outcomes)}});
  } else {
    ask_store(core, whole, std::move(steps), std::move(done));
  }
}

void LocalTier::ask_store(const CorePtr& core, const OperationPtr& whole, Steps steps,
                          VerdictDone done) {
  auto rest = std::make_shared<Operation>(*whole);
  rest->checks.clear();
  absl::InlinedVector<std::size_t, 2> places;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (steps[i].from_stock) continue;
    rest->checks.push_back(whole->checks[i]);
    places.push_back(i);
  }
  detail::transact(core, std::move(rest),
                   [this, core, whole, places, steps = std::move(steps),
                    done = std::move(done)](Verdict&& verdict) mutable {
                     Outcomes& outcomes = verdict.result.outcomes;
                     for (std::size_t i = 0; i < outcomes.size(); ++i)
                       steps[places[i]].outcome = outcomes[i];
                     for (Part& part : verdict.parts) {
                       for (std::size_t& place : part.places) place = places[place];
                     }
                     learn(*whole, steps, verdict, core->scheduler().now());
                     outcomes.resize(outcomes.empty() ? 0 : steps.size());
                     for (std::size_t i = 0; i < outcomes.size(); ++i)
                       outcomes[i] = steps[i].outcome;
                     done(std::move(verdict));
                   });
}

void LocalTier::learn(const Operation& whole, Steps& steps, const Verdict& verdict, Micros now) {
  const bool exact = verdict.result.status == Status::ok && !verdict.degraded;
  const std::scoped_lock lock(mutex_);
  for (std::size_t i = 0; i < steps.size(); ++i) {
    Step& step = steps[i];
    const Check& check = whole.checks[i];
    if (exact && !step.from_stock) step.key->learn(step.outcome, check.claim.cost, now);
    if (verdict.result.admitted) continue;
    guards_.add(check, -check.claim.cost, now);
    step.key->stock.put_back(step.draw);
    if (step.from_stock) step.outcome = step.key->last_seen(now);
  }
}

/// Returns whether a refill is now on its way.
bool LocalTier::plan_refill(const CorePtr& core, const KeyPtr& key, Micros now, Errands& errands,
                            Micros wanted_by) {
  if (key->refilling || now < key->no_refill_until) return key->refilling;
  const Check& check = key->check;
  const Amount size =
      key->stock.next_block(check.claim.quota, check.label.shortcuts.prefetch,
                            key->likely_remaining(now), core->store->instances(), now);
  if (size <= check.claim.cost ||
      key->likely_remaining(now) < key->least_block(core->store->instances()))
    return false;
  key->refilling = true;
  const Micros timeout = core->store->timeout();
  const auto oldest = key->waiting.lower_bound(key->least_deadline(timeout, now));
  key->refill_deadline = std::min(
      {now + timeout, wanted_by, oldest == key->waiting.end() ? wanted_by : oldest->first});
  errands.emplace_back([this, core, key, size, generation = key->generation] {
    refill(core, key, size, generation);
  });
  return true;
}

void LocalTier::refill(const CorePtr& core, const KeyPtr& key, Amount size,
                       std::uint64_t generation) {
  auto order = std::make_shared<Operation>();
  {
    const std::scoped_lock lock(mutex_);
    order->checks.emplace_back(key->check).claim.cost = size;
    order->deadline = key->refill_deadline;
  }
  const Micros asked = core->scheduler().now();
  core->store->submit(order, [this, core, key, size, generation, asked](Result&& result) {
    Errands errands;
    std::unique_lock lock(mutex_);
    const Micros now = core->scheduler().now();
    key->refilling = false;
    key->refill_time = now - asked;
    if (result.status != Status::ok) {
      key->no_refill_until = now + (100 * kMillisecond);
    } else if (generation == key->generation) {
      key->see(result.outcomes.front(), now);
      if (result.admitted) {
        const Micros expires = key->stock.add(key->check.claim.quota, size, result.outcomes.front(),
                                              asked, result.now);
        // A block that is dead on arrival is not worth waiting for again.
        if (expires <= now) key->refill_time = core->store->timeout();
        core->scheduler().at(expires, [this, key, weak = core->for_tickets] {
          if (const CorePtr owner = weak.lock()) expire(owner, key);
        });
      }
    }
    // A smaller block may still be there.
    if (result.status == Status::ok && !result.admitted) plan_refill(core, key, now, errands);
    lock.unlock();
    run_all(errands);
    release_waiters(*core, *key);
  });
}

void LocalTier::release_waiters(const Core& core, LocalKey& key) {
  for (std::unique_lock lock(mutex_); !key.waiting.empty(); lock.lock()) {
    auto& [deadline, first] = *key.waiting.begin();
    if (key.refilling &&
        deadline >= std::max(key.refill_deadline,
                             key.least_deadline(core.store->timeout(), core.scheduler().now())) &&
        key.stock.available(core.scheduler().now()) < first.cost)
      return;
    auto go_on = std::move(first.go_on);
    key.waiting.erase(key.waiting.begin());
    lock.unlock();
    std::exchange(go_on, nullptr)();
  }
}

void LocalTier::expire(const CorePtr& core, const KeyPtr& key) {
  Errands errands;
  {
    const std::scoped_lock lock(mutex_);
    hand_back(core, *key, core->scheduler().now(), errands);
  }
  run_all(errands);
}

void LocalTier::forget_denial(const std::string& key) {
  if (!used_) return;
  const std::scoped_lock lock(mutex_);
  if (auto* entry = keys_.find(key)) entry->value->forget_denial();
}

void LocalTier::forget(const Check& check) {
  const std::scoped_lock lock(mutex_);
  guards_.reset(check);
  auto* entry = keys_.find(check.key);
  if (entry == nullptr) return;
  LocalKey& key = *entry->value;
  key.forget_denial();
  key.stock.remove_expired(INT64_MAX);
  ++key.generation;
}

void LocalTier::release(const CorePtr& core) {
  Errands errands;
  {
    const std::scoped_lock lock(mutex_);
    keys_.for_each([&](const KeyPtr& key) {
      key->forget_denial();
      hand_back(core, *key, INT64_MAX, errands);
    });
  }
  run_all(errands);
}

}  // namespace sluice::detail
