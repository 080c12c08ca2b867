#include "tests/simulation/promises.h"

namespace sluice::simulation {
namespace {

void demand(bool kept, const char* promise, const Copies& calls) {
  if (!kept) throw Broken(promise, calls);
}

void check_timing(const History& history, const Call& call) {
  const CallPlan& plan = call.plan;
  const bool acquires = plan.kind == CallPlan::Kind::acquire;
  const Micros took = call.answered - call.began;
  const Micros turn = acquires && plan.hold ? call.wait : 0;
  const Micros patience = acquires ? plan.max_wait : 0;
  demand(took >= turn, "a held call is not answered before its turn", {&call});
  const bool gave_up = call.reason == Reason::cancelled || call.reason == Reason::shutting_down;
  if (!gave_up) {
    // max_wait also bounds the turn, unless that was given to an earlier copy of the id.
    const Micros allowed = patience > 0 && !call.repeated ? patience : patience + turn;
    demand(took <= history.timeout + allowed, "a call is answered by its deadline", {&call});
  }
  if (acquires && plan.cancel_after) {
    demand(took <= *plan.cancel_after + history.timeout, "a cancelled call stops waiting", {&call});
  }
  for (const Call::Settlement& settlement : call.settlements) {
    demand(settlement.answered - settlement.began <= history.timeout,
           "a settlement is answered by its deadline", {&call});
  }
}

void check_call(const History& history, const Call& call) {
  demand(call.answers == 1, "each call is answered once", {&call});
  demand(call.reason != Reason::invalid_request && call.reason != Reason::id_conflict,
         "a valid request is decided", {&call});
  demand(call.reason != Reason::store_unavailable || call.degraded,
         "an answer without the store says so", {&call});
  demand((call.reason != Reason::over_limit && call.reason != Reason::overloaded) ||
             call.retry_after > 0,
         "a denial has a retry time", {&call});
  const Scenario& scenario = history.scenario;
  const auto is_whole_and_enforced = [](const RulePlan& rule) {
    return !rule.shadow && rule.shards == 1;
  };
  if (scenario.has_only({Fault::Kind::overloaded}) && scenario.nodes == 1 &&
      std::ranges::all_of(scenario.rules, is_whole_and_enforced) &&
      call.plan.kind == CallPlan::Kind::acquire)
    demand(!call.degraded, "no failure policy applies while the store is answering", {&call});
  demand(call.admitted() || !call.has_ticket, "only an admission has a ticket", {&call});
  for (const LimitStatus& limit : call.limits) {
    demand(!call.admitted() || limit.allowed() || limit.shadow(), "every rule allows an admission",
           {&call});
  }
  if (call.plan.kind == CallPlan::Kind::acquire && call.admitted() && !call.disturbed() &&
      !call.repeated) {
    demand(call.has_ticket == std::ranges::any_of(history.scenario.rules, &RulePlan::needs_ticket),
           "an admission that needs settling has a ticket", {&call});
  }
  for (const Call::Settlement& settlement : call.settlements) {
    demand(settlement.answers == 1, "each settlement is answered once", {&call});
    demand(settlement.status != TicketStatus::unknown || (call.repeated && history.failures > 0) ||
               (call.repeated && history.scenario.latency * 8 > history.timeout),
           "a ticket that was issued is known", {&call});
  }
  if (history.simulated) check_timing(history, call);
}

bool same_limits(const Call& first, const Call& repeat) {
  const auto fields = [](const LimitStatus& limit) {
    return std::tuple(limit.name(), limit.allowed(), limit.limit(), limit.remaining(),
                      limit.reset_after());
  };
  return std::ranges::equal(first.limits, repeat.limits, {}, fields, fields);
}

void check_copies(const History& history, const Copies& copies) {
  // On one server the id is written with its charge, so no fault can part them.
  const auto spoils = [&](const Call* call) {
    return history.scenario.nodes > 1 ? call->disturbed() : call->degraded;
  };
  if (std::ranges::any_of(copies, spoils) || copies.front()->plan.is_cancelled_by_id) return;
  const Call* first = nullptr;
  for (const Call* call : copies) {
    if (!call->admitted() || call->repeated) continue;
    demand(first == nullptr, "an id is admitted once", copies);
    first = call;
  }
  if (first == nullptr) return;
  // An attempt that a shadow rule counts late is in the first answer but not in the record.
  // Nor is a shadow rule's block.
  const bool comparable = std::ranges::none_of(history.scenario.rules, [](const RulePlan& rule) {
    return rule.shadow && (rule.count == Count::attempts || !rule.block.empty());
  });
  for (const Call* call : copies) {
    demand(!call->denied() || call->began < first->answered, "an admitted id is not denied later",
           copies);
    if (!call->admitted()) continue;
    demand(call->ticket == first->ticket && (!comparable || same_limits(*first, *call)),
           "a repeated id gets the first answer", {first, call});
  }
}

}  // namespace

void check_answers(const History& history) {
  for (const Call& call : history.calls) check_call(history, call);
  for (const Copies& copies : history.requests()) check_copies(history, copies);
}

}  // namespace sluice::simulation
