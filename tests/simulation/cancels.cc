// Cancels by id. balance.cc checks that a cancelled id holds nothing.
#include <set>

#include "tests/simulation/dice.h"
#include "tests/simulation/promises.h"

namespace sluice::simulation {

void draw_cancels(Scenario& scenario) {
  Dice dice(~scenario.seed);
  const Amount chance = dice.one_of({0, 10, 50});
  std::set<std::string> cancelled;
  for (const CallPlan& call : scenario.calls) {
    if (call.id.empty() || !dice.percent(chance)) continue;
    cancelled.insert(call.id);
    // Mostly so close to the request that the two race.
    const Micros reach = dice.one_of({2 * scenario.latency, 8 * scenario.latency, call.work});
    for (auto times = dice.one_of({1, 1, 2}); times > 0; --times) {
      const Micros at = call.at + dice.between(-reach / 4, reach);
      scenario.cancels.push_back({.at = std::clamp<Micros>(at, 0, scenario.duration),
                                  .instance = dice.index(scenario.instances),
                                  .id = call.id});
    }
  }
  for (CallPlan& call : scenario.calls) call.is_cancelled_by_id = cancelled.contains(call.id);
}

void check_cancels(const History& history) {
  for (const Cancel& cancel : history.cancels) {
    Copies copies;
    for (const Call& call : history.calls) {
      if (call.plan.id == cancel.plan.id) copies.push_back(&call);
    }
    if (cancel.answers != 1) throw Broken("each cancel is answered once", copies);
    if (!cancel.status.ok() && history.failures == 0)
      throw Broken("a cancel fails only if the store does", copies);
    const auto got_past = [&](const Call* call) {
      return call->began > cancel.answered && call->admitted() && !call->disturbed();
    };
    if (cancel.status.ok() && std::ranges::any_of(copies, got_past))
      throw Broken("a cancelled id is not admitted later", copies);
  }
}

}  // namespace sluice::simulation
