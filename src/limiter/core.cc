#include "limiter/core.h"

#include <fmt/format.h>

#include "limiter/decide/alternatives.h"
#include "limiter/decide/records.h"
#include "limiter/decisions.h"
#include "rules/matching.h"
#include "rules/shards.h"
#include "store/upkeep/upkeep.h"
#include "support/access.h"
#include "support/blocking.h"
#include "support/text.h"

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
    verdict.outcomes.push_back(
        {.fits = verdict.admitted(),
         .remaining = verdict.admitted() && quota.limit > 0 ? quota.unused_room() : 0});
  }
  if (!verdict.admitted()) verdict.disown_outcomes();
  verdict.checks = std::make_shared<const Checks>(std::move(checks));
  return verdict;
}

/// Redis takes some tens of milliseconds to free a sorted set of this size.
bool can_keep_many_entries(const CompiledRule& rule) {
  // An entry in another unit usually costs far more than 1.
  const Amount many = rule.spec().unit == kRequests ? 100'000 : 10'000'000;
  return std::ranges::any_of(rule.variants(), [&](const CompiledRule::Variant& variant) {
    const Algorithm algorithm = variant.quota.algorithm;
    return (algorithm == Algorithm::sliding_log || algorithm == Algorithm::concurrency) &&
           variant.quota.limit / variant.shortcuts.shards >= many;
  });
}

}  // namespace

std::optional<Fault> Core::match(const Attributes& attributes, const Cost& cost,
                                 const AcquireOptions& options, Request& request) const {
  if (auto fault = find_fault(options)) return fault;
  auto fault = rules_.read([&](const RuleSetPtr& rules) {
    return match_rules(*rules, context_.amendments, attributes, cost, request.checks);
  });
  for (const Check& check : request.checks) {
    if (check.claim.sharing) [[unlikely]]
      warn_if_nothing_is_shared(check);
  }
  if (const auto& id = Access::data(options).id; id && !fault)
    request.id = make_request_id(context_.settings, *id, attributes, cost, request.checks);
  return fault;
}

void Core::warn_if_nothing_is_shared(const Check& check) const {
  const std::optional<Membership>& member = check.claim.sharing->fair;
  if (!member || !member->name.empty()) return;
  const std::optional<std::string> warning = rules_.read([&](const RuleSetPtr& rules) {
    const CompiledRule* rule = rules->find(check.label.name);
    return rule != nullptr && rule->spec().fair ? rule->sharing().note_missing_member()
                                                : std::nullopt;
  });
  if (warning)
    context_.store->log(LogLevel::warning, "rule " + in_quotes(check.label.name) + ": " + *warning);
}

std::optional<Decision> Core::look_for_ban(const Attributes& attributes, Intent intent) const {
  const Micros left = rules_.read(
      [&](const RuleSetPtr& rules) { return context_.amendments.ban_on(*rules, attributes); });
  if (left == 0) return std::nullopt;
  Decision decision = rejection(Reason::blocked, {});
  if (left != BanIndex::kNoEnd)
    Access::data(decision).retry_after = std::chrono::microseconds(left);
  if (observer_ && intent == Intent::acquire) observer_->on_decision({}, decision, 0);
  return decision;
}

Core::Start Core::prepare(Request& request, const AcquireOptions& options) const {
  const auto& given = Access::data(options);
  // Reading the clock is a tenth of a decision in memory, where most requests have no use for it.
  if (context_.timeout > 0 || observer_ || given.max_wait.count() > 0) {
    request.began = context_.clock.now();
    request.deadline = request.began + context_.timeout;
  }
  if (request.intent == Intent::acquire) {
    request.max_wait = to_micros(given.max_wait);
    request.hold = given.hold;
    request.stop = given.stop_token;
  }
  return {.intent = request.intent,
          .knew_amendments = upkeep_ == nullptr || upkeep_->follower().has_read(),
          .began = request.began};
}

void Core::conclude(Verdict& verdict, Start start, Decision& decision) {
  verdict.degraded = verdict.degraded || !start.knew_amendments;
  fill_decision(decision, verdict);
  if (start.intent != Intent::acquire) return;
  limit_notes_.note(verdict);
  if (!observer_) return;
  const Micros answered = verdict.first_answered ? *verdict.first_answered : context_.clock.now();
  observer_->on_decision(*verdict.checks, decision, answered - start.began);
}

VerdictDone Core::answering(Start start, Limiter::DecisionCallback done) {
  return [this, start, done = std::move(done)](Verdict&& verdict) mutable {
    Decision decision;
    conclude(verdict, start, decision);
    // A blocked caller's answer can also decide this request, as when both await a prefetch.
    if (Errand* errand = Errand::current()) {
      errand->pass_on([done = std::move(done), decision = std::move(decision)]() mutable {
        done(std::move(decision));
      });
    } else {
      done(std::move(decision));
    }
  };
}

void Core::decide_async(Request&& request, const AcquireOptions& options,
                        Limiter::DecisionCallback done) {
  VerdictDone then = answering(prepare(request, options), std::move(done));
  attempts_.decide(std::move(request), std::move(then));
}

void Core::decide_first(std::vector<Checks> alternatives, const AcquireOptions& options,
                        std::function<void(std::size_t, Decision)> done) {
  const auto place = std::make_shared<std::size_t>(0);
  Limiter::DecisionCallback answer = [place, done = std::move(done)](Decision decision) {
    done(*place, std::move(decision));
  };
  if (alternatives.size() == 1) {
    decide_async({.checks = std::move(alternatives.front())}, options, std::move(answer));
    return;
  }
  Request request;
  const Start start = prepare(request, options);
  ChoiceDone then = [place,
                     counted = attempts_.counting(request, answering(start, std::move(answer)))](
                        std::size_t chosen, Verdict&& verdict) mutable {
    *place = chosen;
    counted(std::move(verdict));
  };
  admit_first(context_, waiting_, std::move(request), std::move(alternatives), std::move(then));
}

Decision Core::decide(Request&& request, const AcquireOptions& options) {
  const Start start = prepare(request, options);
  Signal answered;
  Decision decision;
  const auto then = [&](Verdict&& verdict) {
    conclude(verdict, start, decision);
    answered.raise();
  };
  attempts_.decide(std::move(request), std::cref(then));
  answered.await();
  return decision;
}

void Core::reset(const Attributes& attributes, const std::vector<std::string>& only,
                 Limiter::DecisionCallback done) {
  Checks checks;
  std::optional<Fault> fault = rules_.read([&](const RuleSetPtr& rules) {
    return match_for_reset(*rules, context_.amendments, attributes, only, checks);
  });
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
        Decision decision;
        fill_decision(decision, verdict);
        done(std::move(decision));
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

void Core::warn_of_store(const RuleSet& rules) {
  std::map<std::string, std::size_t> idle_overrides = context_.amendments.override_scopes();
  for (const CompiledRule& rule : rules.rules()) idle_overrides.erase(rule.override_scope());
  for (const auto& [scope, count] : idle_overrides) {
    context_.store->log(LogLevel::warning,
                        fmt::format("{} stored overrides have no effect here, since no rule has "
                                    "their name and key ({})",
                                    count, scope));
  }
  for (const CompiledRule& rule : rules.rules()) {
    const RuleSpec& spec = rule.spec();
    if (spec.policy.on_failure == OnFailure::local && !spec.shadow)
      fallback_.warn_of_unknown_share();
    if (can_keep_many_entries(rule)) context_.store->expect_large_counters(spec.name);
  }
}

void Core::reload(RuleSetPtr rules) {
  warn_of_store(*rules);
  tickets_.before_reload();
  rules_.replace(std::move(rules));
  for (Stage* stage : stages_) stage->on_reload();
}

void Core::shut_down() {
  for (Stage* stage : stages_) stage->on_shutdown();
}

}  // namespace sluice::detail
