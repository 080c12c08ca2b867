#include "tests/simulation/lockouts.h"

#include <fmt/format.h>

#include "tests/simulation/promises.h"

namespace sluice::simulation {
namespace {

/// Empty if a reset touched the counter.
Copies acquires_on(const History& history, const RulePlan& rule, int counter) {
  Copies calls;
  for (const Copies& copies : history.requests_on(rule, counter))
    calls.insert(calls.end(), copies.begin(), copies.end());
  return calls;
}

/// A waiter's denials, and those whose replies were lost, are not in its answer.
bool may_have_been_denied(const Call& call, const RulePlan& rule) {
  const LimitStatus* limit = call.limit_of(rule);
  return !call.admitted() || call.disturbed() || call.plan.max_wait > 0 || limit == nullptr ||
         !limit->allowed();
}

/// Whether the rule could have been full by the time of this answer.
bool has_cause(const History& history, const RulePlan& rule, const Call& blocked,
               const Copies& calls) {
  if (history.failures > 0 || rule.algorithm == Algorithm::leaky_bucket) return true;
  Amount asked = 0;
  for (const Call* call : calls) {
    if (call->began <= blocked.answered)
      asked += std::max(call->estimate(rule), call->final_cost(rule));
  }
  return asked > (rule.algorithm == Algorithm::token_bucket
                      ? rule.depth
                      : rule.least_limit(blocked.plan.caller));
}

void check_block(const History& history, const RulePlan& rule, const Call& blocked,
                 const Copies& calls, const Emptyings& emptyings) {
  const Micros left = blocked.limit_of(rule)->retry_after().count();
  if (left <= 0 || left > std::ranges::max(rule.block))
    throw Broken("a block lasts no longer than its longest step", {&blocked});
  if (!has_cause(history, rule, blocked, calls))
    throw Broken("only a rule that is full starts a block", {&blocked});
  // A remembered denial counts from when its reply came, and misses what happened since.
  const Micros told_from = rule.denials > 0 ? 0 : blocked.began;
  const Micros end = blocked.began + left - (rule.denials > 0 ? history.timeout : 0);
  for (const Call* call : calls) {
    const bool knows = !call->degraded || call->plan.instance == blocked.plan.instance;
    if (knows && call->admitted() && !call->repeated && call->began > blocked.answered &&
        call->answered < end && emptyings.successes_between(told_from, call->answered) == 0)
      throw Broken("a block admits nothing until its end", {&blocked, call});
  }
}

}  // namespace

void draw_lockouts(Dice& dice, Scenario& scenario) {
  bool has_block = false;
  for (RulePlan& rule : scenario.rules) {
    if (rule.algorithm == Algorithm::concurrency || rule.prefetch > 0) continue;
    if (rule.count != Count::attempts && dice.percent(50)) rule.count = Count::failures;
    if (rule.shards > 1) continue;
    rule.clear_on_success = rule.count == Count::failures && dice.percent(50);
    if (has_block || dice.percent(20)) continue;
    has_block = true;
    const Micros longest = scenario.duration / kMillisecond / dice.one_of({1, 10});
    for (auto steps = dice.between(1, 3); steps > 0; --steps)
      rule.block.push_back(dice.between(longest / 4, longest) * kMillisecond);
  }
  // Where most attempts succeed, few keys are ever blocked.
  const auto successes = dice.one_of<Amount>({5, 50});
  std::map<std::string, bool> by_id;
  for (CallPlan& call : scenario.calls) {
    call.success = dice.percent(successes);
    if (!call.id.empty()) call.success = by_id.try_emplace(call.id, call.success).first->second;
  }
}

std::string lockout_yaml(const RulePlan& rule) {
  std::string steps;
  for (const Micros step : rule.block) steps += fmt::format("{}ms, ", step / kMillisecond);
  return (rule.clear_on_success ? ", clear_on_success: true" : "") +
         (steps.empty() ? "" : ", block: [" + steps + "]");
}

Emptyings::Emptyings(const History& history, const RulePlan& rule, int counter)
    : history_(history), rule_(rule), calls_(acquires_on(history, rule, counter)) {
  for (const Call* call : calls_) {
    if (!rule.block.empty() && may_have_been_denied(*call, rule))
      first_denial_ = std::min(first_denial_, call->began);
    if (rule.clear_on_success && call->plan.success && !call->settlements.empty())
      successes_.push_back(call);
  }
}

Amount Emptyings::successes_between(Micros from, Micros until) const {
  return std::ranges::count_if(successes_, [&](const Call* call) {
    // After a fault, a settlement can reach the store at any later time.
    return call->ended <= until &&
           (history_.failures > 0 || call->settlements.back().answered >= from);
  });
}

Amount Emptyings::widen(Amount most, Micros from, Micros until) const {
  if (successes_between(0, until) == 0 && first_denial_ > until) return most;
  Amount times = successes_between(from, until);
  if (first_denial_ <= until) times += 1 + ((until - from) / std::ranges::min(rule_.block));
  // A refund of a charge that is gone can be taken off a later one.
  Amount refunds = 0;
  for (const Call* call : calls_) {
    const bool is_kept = call->admitted() && call->final_cost(rule_) >= call->estimate(rule_);
    const bool is_over =
        history_.failures == 0 && std::max(call->answered, call->ended) + history_.timeout < from;
    if (!is_kept && !is_over && call->began <= until &&
        (!call->denied() || history_.scenario.nodes > 1))
      refunds += call->estimate(rule_);
  }
  return (most * (1 + times)) + refunds;
}

void check_blocks(const History& history, const RulePlan& rule, int counter) {
  const Copies calls = acquires_on(history, rule, counter);
  const Emptyings emptyings(history, rule, counter);
  for (const Call* call : calls) {
    if (call->degraded) continue;
    if (call->reason == Reason::blocked) check_block(history, rule, *call, calls, emptyings);
    // A guard denies by itself, and a copy of an id may be answered by a peek.
    if (call->reason == Reason::over_limit && !call->limit_of(rule)->allowed() &&
        rule.guard_limit == 0 && call->plan.id.empty())
      throw Broken("a denial by a rule with steps is a block", {call});
  }
}

}  // namespace sluice::simulation
