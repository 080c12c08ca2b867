#include "tests/simulation/sharing.h"

#include "tests/simulation/promises.h"

namespace sluice::simulation {
namespace {

void draw_options(Dice& dice, RulePlan& rule) {
  rule.adapts = dice.percent(60);
  rule.fair_by = rule.key == RulePlan::Key::user ? "tenant" : "user";
  if (rule.adapts && dice.percent(40)) rule.fair_by.clear();
  // These cannot be combined with them.
  rule.guard_limit = rule.denials = rule.prefetch = 0;
  rule.shards = 1;
  if (rule.count == Count::attempts) rule.count = Count::admitted;
  if (rule.override_on == "plan") rule.override_on = "tenant";
}

/// Whether the store surely took its push-back, and when it said so.
std::optional<Micros> pushed_back_at(const Call& call, const RulePlan& rule) {
  const LimitStatus* limit = call.limit_of(rule);
  if (!call.plan.pause || call.disturbed() || limit == nullptr || !limit->allowed() ||
      !call.plan.id.empty() || call.settlements.empty() ||
      call.settlements.front().status != TicketStatus::ok)
    return std::nullopt;
  return call.settlements.front().answered;
}

void check_pause(const RulePlan& rule, const Call& throttled, const Copies& calls) {
  const std::optional<Micros> from = pushed_back_at(throttled, rule);
  if (!from) return;
  const Micros until = throttled.ended + throttled.plan.pause.value_or(0);
  for (const Call* call : calls) {
    const LimitStatus* limit = call->limit_of(rule);
    if (call->admitted() && !call->repeated && call->began > *from && call->answered < until &&
        limit->allowed())
      throw Broken("nothing passes during a pause of " + rule.name, {&throttled, call});
  }
}

}  // namespace

void draw_sharing(Dice& dice, Scenario& scenario) {
  for (RulePlan& rule : scenario.rules) {
    if (detail::can_be_shared(rule.algorithm) && rule.block.empty() && !rule.clear_on_success &&
        dice.percent(50))
      draw_options(dice, rule);
  }
  if (std::ranges::none_of(scenario.rules, &RulePlan::adapts)) return;
  const auto share = dice.one_of<Amount>({3, 30});
  for (CallPlan& call : scenario.calls) {
    // The copies of an id must all end alike.
    if (!call.id.empty() || !dice.percent(share)) continue;
    call.success = false;
    call.actual_tokens = 0;
    call.pause =
        dice.one_of<Micros>({0, 1, 10}) * (scenario.duration / 100 / kMillisecond) * kMillisecond;
  }
}

std::string sharing_yaml(const RulePlan& rule) {
  std::string text = rule.adapts ? ", adapt: true" : "";
  if (!rule.fair_by.empty())
    text += ", fair: {by: " + rule.fair_by + ", weights: {u0: 3, t1: 0.5}}";
  return text;
}

void check_adaptation(const History& history, const RulePlan& rule, int counter) {
  Copies calls;
  for (const Copies& copies : history.requests_on(rule, counter))
    calls.insert(calls.end(), copies.begin(), copies.end());
  for (const Call* call : calls) {
    if (history.failures == 0) check_pause(rule, *call, calls);
    const LimitStatus* limit = call->limit_of(rule);
    if (limit == nullptr || call->disturbed() || !(call->admitted() || call->denied()) ||
        call->repeated || limit->limit() >= rule.least_limit(call->plan.caller))
      continue;
    const bool has_cause = std::ranges::any_of(calls, [&](const Call* other) {
      return other->plan.pause && !other->settlements.empty() && other->ended <= call->answered;
    });
    if (!has_cause) throw Broken("only push-back lowers the limit of " + rule.name, {call});
  }
}

}  // namespace sluice::simulation
