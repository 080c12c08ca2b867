// Draws a scenario from a seed. A new option or kind of call starts here.
#include "tests/simulation/amendments.h"
#include "tests/simulation/dice.h"
#include "tests/simulation/lockouts.h"
#include "tests/simulation/scenario.h"
#include "tests/simulation/sharing.h"

namespace sluice::simulation {
namespace {

void draw_algorithm(Dice& dice, RulePlan& rule) {
  rule.algorithm = static_cast<Algorithm>(dice.between(1, detail::kLastAlgorithm));
  rule.lasting = dice.percent(60);
  rule.window = rule.lasting ? detail::kMaxWindow : dice.between(100, 1500) * kMillisecond;
  rule.limit = dice.percent(50) ? dice.between(1, 20) : dice.between(20, 300);
  rule.depth = dice.percent(50) ? rule.limit : dice.between(1, 2 * rule.limit);
  if (rule.algorithm == Algorithm::fixed_window) {
    rule.from_first_request = dice.percent(40);
    rule.monthly = rule.lasting && !rule.from_first_request && dice.percent(30);
  }
  if (rule.algorithm == Algorithm::sliding_window) {
    rule.buckets = dice.between(2, 20);
    rule.strict = dice.percent(30);
  }
}

void draw_shortcuts(Dice& dice, RulePlan& rule) {
  if (rule.count == Count::attempts) return;
  const bool queues = rule.algorithm == Algorithm::leaky_bucket;
  if (dice.percent(15)) {
    rule.guard_limit = dice.between(1, 40);
    rule.guard_window = dice.between(100, 5000) * kMillisecond;
  }
  if (dice.percent(20)) rule.denials = dice.between(10, 2000) * kMillisecond;
  if (!queues && !rule.needs_ticket() && dice.percent(45)) rule.prefetch = dice.between(2, 40);
  if (!queues && dice.percent(30)) rule.shards = dice.one_of({2, 3, 4, 16});
}

RulePlan draw_rule(Dice& dice, std::string name, bool with_tickets) {
  RulePlan rule{.name = std::move(name)};
  do {
    rule = {.name = rule.name};
    draw_algorithm(dice, rule);
    rule.counts_tokens = rule.algorithm != Algorithm::concurrency && dice.percent(35);
    if (rule.algorithm != Algorithm::concurrency && dice.percent(25))
      rule.count = dice.one_of({Count::attempts, Count::successes});
  } while (rule.needs_ticket() && !with_tickets);
  rule.key = dice.one_of(
      {RulePlan::Key::none, RulePlan::Key::tenant, RulePlan::Key::tenant, RulePlan::Key::user});
  rule.shadow = dice.percent(10);
  if (dice.percent(35)) rule.on_failure = dice.one_of({OnFailure::deny, OnFailure::allow});
  draw_shortcuts(dice, rule);
  // A sharded bucket divides its burst anew when its number of usable shards changes.
  const bool changes =
      dice.percent(40) && (rule.shards == 1 || rule.algorithm != Algorithm::token_bucket);
  rule.later_limit = changes ? dice.between(1, 2 * rule.limit) : rule.limit;
  if (rule.key == RulePlan::Key::tenant && dice.percent(60)) {
    rule.override_on = dice.one_of({"tenant", "plan"});
    rule.override_limit = dice.between(1, 3 * rule.limit);
  }
  // A quota of 1 has no shards, and so another key. The loader warns of it.
  for (Amount* amount : {&rule.limit, &rule.later_limit, &rule.depth, &rule.override_limit})
    *amount = rule.shards > 1 ? std::max<Amount>(2, *amount) : *amount;
  return rule;
}

/// How often each feature is used. Leaving some out of a run lets the others go deeper.
struct Habits {
  Amount ids = 0;
  Amount waits = 0;
  Amount cancels = 0;
  Amount resets = 0;
  Amount large = 0;
};

CallPlan draw_call(Dice& dice, const Scenario& scenario, const Habits& habits, Micros at) {
  CallPlan call{.at = at, .instance = dice.index(scenario.instances)};
  call.caller = {.tenant = dice.percent(65) ? 0 : 1, .user = static_cast<int>(dice.between(0, 2))};
  if (dice.percent(5)) call.kind = CallPlan::Kind::peek;
  if (dice.percent(habits.resets)) call.kind = CallPlan::Kind::reset;
  call.requests = dice.percent(habits.large) ? dice.between(0, 4) : 1;
  call.tokens = dice.between(0, 8);
  if (dice.percent(habits.waits))
    call.max_wait = dice.between(1, scenario.duration / 2 / kMillisecond) * kMillisecond;
  call.hold = dice.percent(70);
  if (dice.percent(habits.cancels)) call.cancel_after = dice.between(0, scenario.duration / 8);
  call.work = dice.between(0, scenario.duration / dice.one_of({2, 10, 100}));
  call.ending = dice.one_of({CallPlan::Ending::settle, CallPlan::Ending::settle,
                             CallPlan::Ending::settle_twice, CallPlan::Ending::drop});
  call.settler = dice.index(scenario.instances);
  call.actual_tokens = dice.between(0, 10);
  call.success = dice.percent(75);
  return call;
}

void add_copies(Dice& dice, Scenario& scenario, CallPlan call) {
  call.id = "id" + std::to_string(scenario.calls.size());
  if (call.ending == CallPlan::Ending::drop) call.ending = CallPlan::Ending::settle;
  for (auto copies = dice.between(1, 3); copies > 0; --copies) {
    scenario.calls.push_back(call);
    call.instance = dice.index(scenario.instances);
    if (dice.percent(50)) call.at = dice.between(call.at, scenario.duration);
    if (dice.percent(70)) call.cancel_after.reset();
  }
}

void draw_calls(Dice& dice, Scenario& scenario) {
  const Habits habits{.ids = dice.one_of({0, 0, 20, 80}),
                      .waits = dice.one_of({0, 20, 70}),
                      .cancels = dice.one_of({0, 10, 50}),
                      .resets = dice.percent(8) ? 2 : 0,
                      .large = dice.one_of({0, 30})};
  const auto count = static_cast<std::size_t>(dice.between(20, 160));
  while (scenario.calls.size() < count) {
    const Micros start = dice.between(0, scenario.duration * 9 / 10);
    const Micros spread = scenario.duration / dice.one_of({10, 100, 10'000});
    for (auto burst = dice.one_of({1, 2, 5, 20}); burst > 0; --burst) {
      const CallPlan call = draw_call(dice, scenario, habits, start + dice.between(0, spread));
      if (call.kind == CallPlan::Kind::acquire && dice.percent(habits.ids)) {
        add_copies(dice, scenario, call);
      } else {
        scenario.calls.push_back(call);
      }
    }
  }
  std::ranges::sort(scenario.calls, {}, &CallPlan::at);
}

Fault draw_fault(Dice& dice, const Scenario& scenario) {
  const auto last = scenario.nodes > 1 ? Fault::Kind::moves_slots : Fault::Kind::refuses;
  Fault fault{.kind = static_cast<Fault::Kind>(dice.between(0, static_cast<int>(last)))};
  fault.from = dice.percent(20) ? 0 : dice.between(0, scenario.duration);
  fault.until = std::min(scenario.duration,
                         fault.from + dice.between(0, scenario.duration / dice.one_of({1, 10})));
  fault.node = dice.index(scenario.nodes);
  if (dice.percent(30)) fault.instance = dice.index(scenario.instances);
  return fault;
}

}  // namespace

Scenario draw_scenario(std::uint32_t seed, Micros duration) {
  Dice dice(seed);
  Scenario scenario{.seed = seed,
                    .instances = 1 + dice.index(3),
                    .nodes = dice.one_of<std::size_t>({1, 3}),
                    .latency = dice.one_of<Micros>({200, 200, 2000, 2000, 15'000}),
                    .local_share = dice.one_of({0, 0, 10, 50}),
                    .max_waiters = dice.one_of<std::size_t>({5, 1000, 1000, 1000}),
                    .duration = duration};
  const bool with_tickets = dice.percent(65);
  for (auto count = dice.one_of({1, 1, 2, 2, 3, 4}); count > 0; --count)
    scenario.rules.push_back(draw_rule(dice, "r" + std::to_string(count), with_tickets));
  draw_calls(dice, scenario);
  draw_cancels(scenario);
  for (auto count = dice.one_of({0, 2, 6}); count > 0; --count) {
    scenario.reloads.push_back({.at = dice.between(0, duration),
                                .instance = dice.index(scenario.instances),
                                .edition = static_cast<int>(dice.index(Scenario::kEditions))});
  }
  for (auto count = dice.one_of({0, 0, 1, 3}); count > 0; --count)
    scenario.faults.push_back(draw_fault(dice, scenario));
  // Plain outages, one after another, can be held to the strictest promises.
  if (dice.percent(15)) {
    scenario.faults.resize(6);
    for (Fault& fault : scenario.faults) {
      fault = draw_fault(dice, scenario);
      fault.kind = Fault::Kind::down;
      fault.until = std::min(fault.until, fault.from + (duration / 6));
    }
  }
  if (dice.percent(25)) draw_lockouts(dice, scenario);
  draw_amendments(dice, scenario);
  draw_sharing(dice, scenario);
  return scenario;
}

}  // namespace sluice::simulation
