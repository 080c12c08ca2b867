#include <fmt/format.h>

#include "tests/simulation/lockouts.h"
#include "tests/simulation/promises.h"

namespace sluice::simulation {
namespace {

/// An admission that took effect at some time between `from` and `until`. For a lease, the time
/// during which it was certainly held.
struct Charge {
  const Call* call = nullptr;
  Micros from = 0;
  Micros until = 0;
  Amount cost = 0;
};
using Charges = std::vector<Charge>;

/// The most that may be admitted between two times.
using Bound = std::function<Amount(Micros from, Micros until)>;

Amount refilled(Amount limit, Micros window, Micros span) {
  return static_cast<Amount>(detail::Wide{limit} * span / window);
}

/// From the definitions in docs/algorithms.md.
Bound bound_of(const RulePlan& rule, Amount limit, Amount depth) {
  return [=](Micros from, Micros until) -> Amount {
    const Micros span = until - from;
    const Micros window = rule.window;
    const Amount aligned_windows = (until / window) - (from / window) + 1;
    switch (rule.algorithm) {
      case Algorithm::fixed_window:
        if (rule.lasting) return limit;
        return limit * (rule.from_first_request ? (span / window) + 2 : aligned_windows);
      case Algorithm::weighted_window:
        return limit * aligned_windows;
      case Algorithm::sliding_log:
        return limit * ((span / window) + 1);
      case Algorithm::sliding_window:
        return limit * ((span / (rule.strict ? window : window - (window / rule.buckets) - 1)) + 1);
      case Algorithm::token_bucket:
        return depth + refilled(limit, window, span);
      case Algorithm::leaky_bucket:
        // The last to join a full queue may cost up to the limit.
        return depth + limit + refilled(limit, window, span);
      case Algorithm::concurrency:
        break;
    }
    return limit;
  };
}

[[noreturn]] void report_excess(const std::string& promise, const Charges& charges, Amount sum,
                                Amount most) {
  Copies calls;
  for (const Charge& charge : charges) calls.push_back(charge.call);
  throw Broken(fmt::format("{}: {} admitted, at most {}", promise, sum, most), calls);
}

void check_spans(const std::string& promise, Charges charges, const Bound& bound) {
  std::ranges::sort(charges, {}, &Charge::until);
  for (const Charge& first : charges) {
    Charges inside;
    Amount sum = 0;
    for (const Charge& charge : charges) {
      if (charge.from < first.from) continue;
      inside.push_back(charge);
      sum += charge.cost;
      if (const Amount most = bound(first.from, charge.until); sum > most)
        report_excess(promise, inside, sum, most);
    }
  }
}

void check_overlaps(const std::string& promise, const Charges& leases, const Bound& bound) {
  for (const Charge& newest : leases) {
    Charges held;
    Amount sum = 0;
    for (const Charge& lease : leases) {
      if (lease.from > newest.from || lease.until <= newest.from) continue;
      held.push_back(lease);
      sum += lease.cost;
    }
    if (const Amount most = bound(0, 0); sum > most) report_excess(promise, held, sum, most);
  }
}

/// The copies of an id make one charge, which any of them may have caused or settled.
std::optional<Charge> charge_of(const RulePlan& rule, const Copies& copies) {
  const Call* first = nullptr;
  Micros began = INT64_MAX;
  Micros ended = INT64_MAX;
  for (const Call* call : copies) {
    began = std::min(began, call->began);
    if (!call->admitted()) continue;
    ended = std::min(ended, call->ended);
    if (first == nullptr || call->answered < first->answered) first = call;
  }
  if (first == nullptr || first->plan.is_cancelled_by_id) return std::nullopt;
  const Amount estimate = first->estimate(rule);
  if (rule.algorithm == Algorithm::concurrency)
    return Charge{first, first->answered,
                  first->lease_kept ? ended : std::min(ended, began + rule.window), estimate};
  return Charge{first, began, first->answered, first->least_cost(rule)};
}

class BoundChecker {
 public:
  BoundChecker(const History& history, const RulePlan& rule, std::vector<Copies> requests)
      : scenario_(history.scenario),
        rule_(rule),
        requests_(std::move(requests)),
        limit_(rule.most_limit(requests_.front().front()->plan.caller)),
        emptyings_(history, rule, rule.counter_of(requests_.front().front()->plan.caller)) {}

  void check() const {
    const auto is_exact = [](const Call* call) { return !call->degraded; };
    const Bound in_store = with_refunds(with_prefetch(bound_of(rule_, limit_, rule_.depth)));
    check("exact admissions keep to the limit", in_store, [&](const Copies& copies) {
      return rule_.on_failure == OnFailure::deny || scenario_.has_only({Fault::Kind::overloaded}) ||
             std::ranges::all_of(copies, is_exact);
    });
    if (rule_.on_failure == OnFailure::local) {
      check_local_shares(in_store);
      if (!emptyings_.are_possible()) check_what_was_left();
    }
    if (rule_.guard_limit > 0) check_guards();
    if (rule_.algorithm == Algorithm::leaky_bucket && !emptyings_.are_possible()) check_spacing();
  }

 private:
  void check(const char* promise, const Bound& bound,
             const std::function<bool(const Copies&)>& counts) const {
    Charges charges;
    for (const Copies& copies : requests_) {
      if (const auto charge = charge_of(rule_, copies); charge && counts(copies))
        charges.push_back(*charge);
    }
    const std::string text = fmt::format("{}, on {}", promise, rule_.name);
    rule_.algorithm == Algorithm::concurrency
        ? check_overlaps(text, charges, bound)
        : check_spans(text, charges, [&](Micros from, Micros until) {
            return emptyings_.widen(bound(from, until), from, until);
          });
  }

  [[nodiscard]] Amount instances() const { return static_cast<Amount>(scenario_.instances); }

  /// A block of these two algorithms is spent after it was charged; see docs/speed.md.
  [[nodiscard]] Bound with_prefetch(const Bound& bound) const {
    const bool lags =
        rule_.algorithm == Algorithm::token_bucket || rule_.algorithm == Algorithm::sliding_log;
    const Amount held = lags && !rule_.lasting ? instances() * rule_.prefetch : 0;
    return [=](Micros from, Micros until) { return bound(from, until) + held; };
  }

  /// A token bucket that has nearly refilled can pass its size by a refund; see docs/accounting.md.
  [[nodiscard]] Bound with_refunds(const Bound& bound) const {
    if (rule_.algorithm != Algorithm::token_bucket || rule_.lasting) return bound;
    return [=, this, admissions = first_admissions()](Micros from, Micros until) {
      Amount most = bound(from, until);
      for (const Call* call : admissions) {
        const bool settles_inside = !call->settlements.empty() && call->began < from &&
                                    call->ended <= until &&
                                    call->settlements.front().answered >= from;
        if (settles_inside || (call->plan.is_cancelled_by_id && call->began < from))
          most += call->estimate(rule_) - call->least_cost(rule_);
      }
      return most;
    };
  }

  void check_local_shares(const Bound& in_store) const {
    const auto share_of = [&](Amount whole) {
      return std::max<Amount>(
          1, scenario_.local_share > 0 ? whole * scenario_.local_share / 100 : whole / instances());
    };
    const Bound share = bound_of(rule_, share_of(limit_), share_of(rule_.depth));
    check(
        "all admissions keep to the limit plus the local shares",
        [&](Micros from, Micros until) {
          return in_store(from, until) + ((instances() + 1) * share(from, until));
        },
        [](const Copies& /*all*/) { return true; });
    // Only here does a degraded answer mean that this very rule was decided locally.
    if (scenario_.nodes > 1 || rule_.prefetch > 0 || scenario_.has_fault(Fault::Kind::refuses))
      return;
    // A later outage starts anew, from what the store has said in between.
    if (scenario_.faults.size() > 1 || scenario_.has_fault(Fault::Kind::delays_replies) ||
        scenario_.has_fault(Fault::Kind::delays_requests))
      return;
    for (std::size_t instance = 0; instance < scenario_.instances; ++instance) {
      check("an instance keeps to its local share", share, [&](const Copies& copies) {
        const Call& call = *copies.front();
        return call.plan.id.empty() && call.plan.instance == instance && call.degraded;
      });
    }
  }

  /// Only where nothing gives quota back, so that what is left can only shrink.
  void check_what_was_left() const {
    const Copies admissions = first_admissions();
    Copies calls;
    for (const Copies& copies : requests_) calls.insert(calls.end(), copies.begin(), copies.end());
    const bool gives_back = rule_.needs_ticket() || rule_.prefetch > 0 || scenario_.nodes > 1 ||
                            !scenario_.cancels.empty() || rule_.changes_limit() ||
                            std::ranges::any_of(calls, [](const Call* call) {
                              return !call->admitted() && !call->denied();
                            });
    const bool is_remainder_exact = rule_.shards == 1 && rule_.guard_limit == 0 &&
                                    rule_.denials == 0 &&
                                    rule_.algorithm != Algorithm::leaky_bucket;
    if (!rule_.lasting || gives_back || !is_remainder_exact ||
        !scenario_.has_only({Fault::Kind::down}))
      return;
    for (const Call* told : calls) {
      if (told->degraded || told->repeated) continue;
      Charges since;
      Amount sum = 0;
      for (const Call* call : admissions) {
        if (!call->degraded || call->plan.instance != told->plan.instance ||
            call->began <= told->answered)
          continue;
        since.push_back({.call = call});
        sum += call->estimate(rule_);
      }
      since.push_back({.call = told});
      if (const Amount left = told->limit_of(rule_)->remaining(); sum > left)
        report_excess("outages admit no more than was last seen left, on " + rule_.name, since, sum,
                      left);
    }
  }

  /// What calls that were running at `from` may give back to a bucket that has refilled meanwhile.
  [[nodiscard]] Amount refundable_at(Micros from) const {
    Amount sum = 0;
    for (const Copies& copies : requests_) {
      for (const Call* call : copies) {
        const bool kept = call->admitted() && !call->repeated;
        if (!kept && call->began < from && from < call->answered) sum += call->estimate(rule_);
      }
    }
    return sum;
  }

  void check_guards() const {
    const Bound guard = [&](Micros from, Micros until) {
      return rule_.guard_limit + refilled(rule_.guard_limit, rule_.guard_window, until - from) +
             refundable_at(from);
    };
    std::map<std::size_t, Charges> by_instance;
    for (const Call* call : first_admissions())
      by_instance[call->plan.instance].push_back(
          {call, call->began, call->answered, call->estimate(rule_)});
    for (const auto& [instance, charges] : by_instance)
      check_spans("an instance keeps to its guard, on " + rule_.name, charges, guard);
  }

  void check_spacing() const {
    // With several queues, a request waits for the latest of its turns.
    const auto queues = [](const RulePlan& rule) {
      return rule.algorithm == Algorithm::leaky_bucket && !rule.shadow;
    };
    if (std::ranges::count_if(scenario_.rules, queues) > 1) return;
    Charges turns;
    Amount largest = 0;
    for (const Call* call : first_admissions()) {
      if (call->degraded) continue;
      const Amount cost = call->least_cost(rule_);
      turns.push_back({call, call->began + call->wait,
                       call->answered + (call->plan.hold ? 0 : call->wait), cost});
      largest = std::max(largest, cost);
    }
    // A new limit moves the turns that were already given out.
    if (rule_.changes_limit()) return;
    check_spans("turns are evenly spaced, on " + rule_.name, turns, [&](Micros from, Micros until) {
      return largest + refilled(limit_, rule_.window, until - from + 1);
    });
  }

  [[nodiscard]] Copies first_admissions() const {
    Copies calls;
    for (const Copies& copies : requests_) {
      std::ranges::copy_if(copies, std::back_inserter(calls),
                           [](const Call* call) { return call->admitted() && !call->repeated; });
    }
    return calls;
  }

  const Scenario& scenario_;
  const RulePlan& rule_;
  std::vector<Copies> requests_;
  Amount limit_;
  Emptyings emptyings_;
};

}  // namespace

void check_bounds(const History& history, const RulePlan& rule, int counter) {
  std::vector<Copies> requests = history.requests_on(rule, counter);
  if (!requests.empty()) BoundChecker(history, rule, std::move(requests)).check();
}

}  // namespace sluice::simulation
