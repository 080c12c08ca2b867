#include <fmt/format.h>

#include "tests/simulation/lockouts.h"
#include "tests/simulation/promises.h"

namespace sluice::simulation {
namespace {

/// What a request may have left on a counter. Without faults the two ends are mostly equal.
struct Range {
  Amount least = 0;
  Amount most = 0;

  void add(Amount low, Amount high) {
    least += low;
    most += high;
  }
};

const Call* admission_among(const Copies& copies) {
  const auto found = std::ranges::find_if(copies, &Call::admitted);
  return found == copies.end() ? nullptr : *found;
}

/// A shadow rule counts only what it would have admitted.
bool is_counted(const RulePlan& rule, const Call& admission) {
  const LimitStatus* limit = admission.limit_of(rule);
  return limit != nullptr && (limit->allowed() || rule.count == Count::attempts);
}

/// Only the last turn of a queue can be returned.
bool is_queue(const RulePlan& rule) { return rule.algorithm == Algorithm::leaky_bucket; }

Range range_of_admission(const RulePlan& rule, const Copies& copies) {
  const Call* admission = admission_among(copies);
  if (admission == nullptr || !is_counted(rule, *admission)) return {};
  const Amount estimate = copies.front()->estimate(rule);
  const Amount final_cost = copies.front()->final_cost(rule);
  // A ticket cannot correct an attempt that a shadow rule counted after the admission.
  const bool uncorrected = rule.count == Count::attempts && !admission->limit_of(rule)->allowed();
  return {.least = uncorrected ? std::min(estimate, final_cost) : final_cost,
          .most = is_queue(rule) || uncorrected ? std::max(estimate, final_cost) : final_cost};
}

Range undisturbed_range(const History& history, const RulePlan& rule, const Copies& copies) {
  const Amount estimate = copies.front()->estimate(rule);
  const bool queues = is_queue(rule);
  Range range = range_of_admission(rule, copies);
  for (const Call* call : copies) {
    const bool gave_up = !call->admitted() && !call->denied();
    if (rule.count == Count::attempts && !call->admitted()) {
      // A copy that gave up may be the admission that a later copy repeats.
      range.add(gave_up && copies.size() > 1 ? 0 : estimate, estimate);
    }
    if (queues && gave_up) range.add(0, estimate);
    // Each try on a Cluster takes a turn, and gives it back if another partition denies.
    if (queues && history.scenario.nodes > 1 && history.scenario.rules.size() > 1)
      range.add(0, estimate * (call->plan.max_wait > 0 ? 1000 : 64));
  }
  return range;
}

Range disturbed_range(const History& history, const RulePlan& rule, const Copies& copies) {
  const Scenario& scenario = history.scenario;
  const Call& first = *copies.front();
  const Call* admission = admission_among(copies);
  const Amount final_cost = first.final_cost(rule);
  const Amount largest = std::max(first.estimate(rule), final_cost);
  // These faults leave no doubt whether a call ran, so what was admitted meanwhile gets recorded.
  const bool no_doubt =
      history.simulated && scenario.has_only({Fault::Kind::down, Fault::Kind::overloaded});
  // Two instances may each admit a copy of an id, and differ on whether a shadow rule counts it.
  // A bucket is not charged for what `allow` let through beyond its room.
  const bool may_be_left_out =
      rule.shadow ? !first.plan.id.empty()
                  : rule.on_failure == OnFailure::allow &&
                        (is_queue(rule) || rule.algorithm == Algorithm::token_bucket);
  const bool recorded =
      (no_doubt && !may_be_left_out) || std::ranges::none_of(copies, &Call::degraded);
  Range range{.least = recorded && admission != nullptr && is_counted(rule, *admission) &&
                               rule.count != Count::attempts
                           ? final_cost
                           : 0};
  const bool simple = rule.count != Count::attempts && rule.algorithm != Algorithm::leaky_bucket;
  const auto enforces_a_ticket = [](const RulePlan& other) {
    return other.needs_ticket() && !other.shadow;
  };
  const bool has_one_call = scenario.nodes == 1 && scenario.has_only({Fault::Kind::down}) &&
                            scenario.latency < history.timeout / 20 && first.plan.max_wait == 0 &&
                            !first.plan.cancel_after;
  if (simple && first.plan.id.empty() &&
      (std::ranges::any_of(scenario.rules, enforces_a_ticket) ||
       (no_doubt && has_one_call && first.admitted()))) {
    // A ticket that nobody received is cancelled, and an outage's admission is recorded once.
    range.most = admission != nullptr ? final_cost : 0;
  } else if (simple && !first.plan.id.empty() && scenario.nodes == 1) {
    range.most = largest;
  } else {
    range.most = undisturbed_range(history, rule, copies).most;
    for (const Call* call : copies) range.most += largest * (1 + call->failures);
  }
  return range;
}

/// A cancelled id holds nothing, unless it was settled first. `usual` is its range without a
/// cancel.
Range cancelled_range(const History& history, const RulePlan& rule, const Copies& copies,
                      Range usual) {
  const Call& first = *copies.front();
  const auto is_in_doubt = [&](const Cancel& cancel) {
    return cancel.plan.id == first.plan.id && !cancel.status.ok();
  };
  if (std::ranges::any_of(copies, &Call::disturbed) || is_queue(rule) ||
      rule.count == Count::attempts || std::ranges::any_of(history.cancels, is_in_doubt))
    return {.most = usual.most + (first.estimate(rule) * std::ssize(copies))};
  const auto was_settled = [](const Call* call) {
    return std::ranges::any_of(call->settlements, [](const Call::Settlement& settlement) {
      return settlement.status != TicketStatus::already_settled;
    });
  };
  return {.most = std::ranges::any_of(copies, was_settled) ? usual.most : 0};
}

Copies all_calls(const std::vector<Copies>& requests) {
  Copies calls;
  for (const Copies& copies : requests) calls.insert(calls.end(), copies.begin(), copies.end());
  return calls;
}

/// A denial must be explained by requests that had charged the counter by then, or might have.
void check_denials(const History& history, const RulePlan& rule, const Copies& calls) {
  const bool approximate =
      rule.guard_limit > 0 || rule.denials > 0 || rule.prefetch > 0 || rule.is_shared();
  if (history.failures > 0 || approximate || rule.algorithm == Algorithm::leaky_bucket) return;
  for (const Call* denial : calls) {
    const LimitStatus* limit = denial->limit_of(rule);
    const Amount cost = denial->estimate(rule);
    if (denial->reason != Reason::over_limit || denial->degraded || limit->allowed() ||
        (rule.shards > 1 && cost != 1))
      continue;
    Amount charged = 0;
    for (const Call* other : calls) {
      if (other == denial || other->began > denial->answered) continue;
      const bool overlaps = other->answered + history.timeout >= denial->began;
      const bool may_have_charged = !other->denied() || rule.count == Count::attempts ||
                                    (history.scenario.nodes > 1 && overlaps);
      if (may_have_charged) charged += std::max(other->estimate(rule), other->final_cost(rule));
    }
    const Amount capacity = rule.algorithm == Algorithm::token_bucket
                                ? rule.depth
                                : rule.least_limit(denial->plan.caller);
    if (charged + cost <= capacity)
      throw Broken(rule.name + " denies nothing while it has room", {denial});
  }
}

}  // namespace

void check_balance(const History& history, const RulePlan& rule, int counter) {
  const std::vector<Copies> requests = history.requests_on(rule, counter);
  if (requests.empty()) return;
  const Copies calls = all_calls(requests);
  const Amount used = history.final_usage.at({rule.name, counter});
  check_denials(history, rule, calls);
  if (rule.algorithm == Algorithm::concurrency) {
    if (used == 0) return;
    throw Broken(fmt::format("no lease is left behind: {} holds {}", rule.name, used), calls);
  }
  // A failed call may have lost a prefetched block.
  Range expected{.most = history.failures * rule.prefetch};
  for (const Copies& copies : requests) {
    const bool disturbed = std::ranges::any_of(copies, &Call::disturbed);
    Range range = (disturbed ? disturbed_range : undisturbed_range)(history, rule, copies);
    if (copies.front()->plan.is_cancelled_by_id)
      range = cancelled_range(history, rule, copies, range);
    expected.add(range.least, range.most);
  }
  if (Emptyings(history, rule, counter).are_possible()) expected.least = 0;
  if (used < expected.least || used > expected.most) {
    throw Broken(fmt::format("quota is conserved: {} holds {}, not {} to {}", rule.name, used,
                             expected.least, expected.most),
                 calls);
  }
  if (rule.prefetch == 0 || !history.simulated || history.failures > 0) return;
  const Amount held = history.usage_when_quiet.at({rule.name, counter}) - expected.most;
  if (held > rule.prefetch * static_cast<Amount>(history.scenario.instances))
    throw Broken(
        fmt::format("each instance holds at most `prefetch`: {} of {} is held", held, rule.name),
        calls);
}

}  // namespace sluice::simulation
