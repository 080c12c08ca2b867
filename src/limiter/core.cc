#include "limiter/core.h"

#include "limiter/decide/records.h"
#include "limiter/decisions.h"
#include "rules/matching.h"
#include "rules/shards.h"
#include "support/access.h"
#include "support/blocking.h"

namespace sluice::detail {
namespace {

Verdict verdict_on_reset(Checks checks, const Parts& parts) {
  Verdict verdict{.reason = Reason::ok};
  for (const Part& part : parts) {
    if (part.result.status != Status::ok)
      verdict = {.reason = Reason::store_unavailable, .degraded = true, .error = part.result.error};
  }
  for (const Check& check : checks) {
    const Quota& quota = check.claim.quota;
    const Amount room = std::visit([&](const auto& state) { return state.room(quota, 0); },
                                   unused_counter(quota.algorithm));
    verdict.outcomes.push_back({.fits = verdict.admitted(),
                                .remaining = verdict.admitted() && quota.limit > 0 ? room : 0});
  }
  verdict.checks = std::make_shared<const Checks>(std::move(checks));
  return verdict;
}

}  // namespace

std::optional<Fault> Core::match(const Attributes& attributes, const Cost& cost,
                                 const AcquireOptions& options, Request& request) const {
  if (auto fault = find_fault(options)) return fault;
  auto fault = rules_.read([&](const RuleSetPtr& rules) {
    return match_rules(*rules, attributes, cost, request.checks);
  });
  if (const auto& id = Access::data(options).id; id && !fault)
    request.id = make_request_id(context_.settings, *id, attributes, cost, request.checks);
  return fault;
}

void Core::prepare(Request& request, const AcquireOptions& options) const {
  const auto& given = Access::data(options);
  request.began = context_.clock.now();
  request.deadline = request.began + context_.timeout;
  if (request.intent != Intent::acquire) return;
  request.max_wait = to_micros(given.max_wait);
  request.hold = given.hold;
  request.stop = given.stop_token;
}

Decision Core::conclude(Verdict& verdict, Intent intent, Micros began) const {
  Decision decision = decision_from(verdict);
  if (observer_ && intent == Intent::acquire) {
    const Micros answered = verdict.first_answered ? *verdict.first_answered : context_.clock.now();
    observer_->on_decision(*verdict.checks, decision, answered - began);
  }
  return decision;
}

void Core::decide_async(Request&& request, const AcquireOptions& options,
                        Limiter::DecisionCallback done) {
  prepare(request, options);
  VerdictDone then = [this, intent = request.intent, began = request.began, done = std::move(done)](
                         Verdict&& verdict) { done(conclude(verdict, intent, began)); };
  attempts_.decide(std::move(request), std::move(then));
}

Decision Core::decide(Request&& request, const AcquireOptions& options) {
  prepare(request, options);
  const auto decision_on = [this, intent = request.intent, began = request.began](
                               Verdict& verdict) { return conclude(verdict, intent, began); };
  return wait_for<Decision>([&](auto done) {
    attempts_.decide(std::move(request),
                     [&decision_on, done](Verdict&& verdict) { done(decision_on(verdict)); });
  });
}

void Core::reset(const Attributes& attributes, const std::vector<std::string>& only,
                 Limiter::DecisionCallback done) {
  Checks checks;
  std::optional<Fault> fault = rules_.read(
      [&](const RuleSetPtr& rules) { return match_for_reset(*rules, attributes, only, checks); });
  if (fault) {
    done(rejection(Reason::invalid_request, std::move(*fault)));
    return;
  }
  Backend& store = *context_.store;
  const OperationPtr reset = make_operation(Reset{.checks = every_shard(checks)});
  run_parts(
      store, split(store, reset), store.next_deadline(),
      [this, alive = context_.keep_alive(), reset, checks, done = std::move(done)](Parts&& parts) {
        for (Stage* stage : stages_) {
          for (const Check& check : checks_of(*reset)) stage->on_reset(check);
        }
        Verdict verdict = verdict_on_reset(checks, parts);
        done(decision_from(verdict));
      });
}

void Core::refund(Checks checks, std::function<void()> done) {
  for (Check& check : checks) {
    if (is_sharded(check))
      check = shard_of(check, static_cast<std::int32_t>(jitter(check.label.shortcuts.shards - 1)));
  }
  Refund whole{.checks = std::move(checks)};
  whole.marks.assign(whole.checks.size(), {.at = Mark::kLatest});
  Backend& store = *context_.store;
  const OperationPtr refund = make_operation(std::move(whole));
  run_parts(
      store, split(store, refund), store.next_deadline(),
      [this, alive = context_.keep_alive(), refund, done = std::move(done)](Parts&& /*parts*/) {
        for (const Check& check : checks_of(*refund)) announce_refund(check.key);
        done();
      });
}

void Core::announce_refund(const std::string& key) {
  for (Stage* stage : stages_) stage->on_refund(key);
}

void Core::reload(RuleSetPtr rules) {
  rules_.replace(std::move(rules));
  for (Stage* stage : stages_) stage->on_reload();
}

void Core::shut_down() {
  for (Stage* stage : stages_) stage->on_shutdown();
}

}  // namespace sluice::detail
