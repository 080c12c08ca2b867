#pragma once

#include <deque>
#include <map>

#include "tests/simulation/world.h"

namespace sluice::simulation {

/// One call, as its caller saw it. Times are on the world's clock.
struct Call {
  struct Settlement {
    Micros began = 0;
    Micros answered = 0;
    int answers = 0;
    TicketStatus status = TicketStatus::ok;
  };

  CallPlan plan;
  Micros began = 0;
  Micros answered = 0;
  int answers = 0;
  Reason reason = Reason::invalid_request;
  bool degraded = false;
  bool repeated = false;
  Micros wait = 0;
  Micros retry_after = 0;
  std::vector<LimitStatus> limits;

  bool has_ticket = false;
  /// Known only with an id.
  std::string ticket;
  /// When the work ended, and whether the ticket had renewed itself until then.
  Micros ended = 0;
  bool lease_kept = false;
  std::deque<Settlement> settlements;

  /// How many of its instance's calls to the store failed while it ran, at most.
  Amount failures = 0;

  [[nodiscard]] bool admitted() const { return reason == Reason::ok; }
  [[nodiscard]] bool disturbed() const { return degraded || failures > 0; }
  [[nodiscard]] bool banned() const { return reason == Reason::blocked && limits.empty(); }
  /// It was turned away by a rule, rather than given up on or not answered.
  [[nodiscard]] bool denied() const {
    return reason == Reason::over_limit || reason == Reason::exceeds_capacity ||
           reason == Reason::blocked;
  }
  /// Null if the decision does not list the rule.
  [[nodiscard]] const LimitStatus* limit_of(const RulePlan& rule) const;
  /// What it charges to the rule at first, and once its ticket is done with.
  [[nodiscard]] Amount estimate(const RulePlan& rule) const;
  [[nodiscard]] Amount final_cost(const RulePlan& rule) const;
  /// The least that its admission holds at any time.
  [[nodiscard]] Amount least_cost(const RulePlan& rule) const {
    return plan.is_cancelled_by_id ? 0 : std::min(estimate(rule), final_cost(rule));
  }
};

/// One cancel by id, as its caller saw it.
struct Cancel {
  CancelPlan plan;
  Micros answered = 0;
  int answers = 0;
  CallStatus status;
};

/// One acquire, or all the copies of an id.
using Copies = std::vector<const Call*>;

/// What the store holds, by the rule's name and the counter. Only for lasting rules.
using Usage = std::map<std::pair<std::string, int>, Amount>;

struct History {
  const Scenario& scenario;
  /// When the changes before the start were made.
  Micros prepared = 0;
  Micros start = 0;
  Micros timeout = 0;
  bool simulated = false;
  std::deque<Call> calls;
  std::deque<Cancel> cancels;
  /// Just after the last answer, while instances may still hold prefetched quota.
  Usage usage_when_quiet;
  /// When every ticket is settled and every instance has stopped.
  Usage final_usage;
  Amount failures = 0;

  /// Without the calls that a ban denied, which must leave no trace.
  [[nodiscard]] std::vector<Copies> requests() const;
  /// The requests on one of a rule's counters; none if a reset touched it.
  [[nodiscard]] std::vector<Copies> requests_on(const RulePlan& rule, int counter) const;
  /// One line, with times in milliseconds from the start.
  [[nodiscard]] std::string describe(const Call& call) const;
};

/// Runs the real limiter through the scenario. Afterwards, as a careful client would, it sends
/// each id again and settles whatever ticket that brings.
History play(const Scenario& scenario, World& world);

}  // namespace sluice::simulation
