#include "tests/simulation/amendments.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "tests/simulation/promises.h"
#include "tests/support/forwarding_backend.h"

namespace sluice::simulation {
namespace {

bool may_change_limit(const RulePlan& rule) {
  // A sharded bucket divides its burst anew when its number of usable shards changes.
  return rule.shards == 1 || rule.algorithm != Algorithm::token_bucket;
}

Change draw_change(Dice& dice, const Scenario& scenario) {
  // Some are made before the instances start.
  Change change{.at = dice.percent(25) ? -1 : dice.between(0, scenario.duration * 6 / 10),
                .rule = dice.index(scenario.rules.size())};
  change.caller = {.tenant = dice.percent(65) ? 0 : 1,
                   .user = static_cast<int>(dice.between(0, 2))};
  const RulePlan& rule = scenario.rules[change.rule];
  if (may_change_limit(rule) && dice.percent(70)) {
    const bool credits = rule.algorithm == Algorithm::fixed_window && dice.percent(50);
    change.kind = credits ? Change::Kind::credit : Change::Kind::override;
    change.amount = dice.between(2, 2 * rule.limit);
  }
  // Every ban is over before the ids are sent again.
  const Micros most = (scenario.duration - std::max<Micros>(0, change.at)) * 9 / 10;
  if (change.kind == Change::Kind::ban || dice.percent(40))
    change.lifetime = dice.percent(15) ? 0 : dice.between(1, most / kMillisecond) * kMillisecond;
  return change;
}

class Unamended final : public test::ForwardingBackend {
 public:
  using ForwardingBackend::ForwardingBackend;
  [[nodiscard]] const detail::Amendments& amendments() const override {
    return detail::Amendments::none();
  }
};

/// What an instance may believe at the start of one call.
class Beliefs {
 public:
  Beliefs(const History& history, const Call& call) : history_(history), call_(call) {}

  /// The amounts of the changes that may be the last one it knows; nothing stands for none in
  /// force.
  template <typename Concerns>
  [[nodiscard]] std::set<std::optional<Amount>> last_of(Concerns concerns) const {
    std::set<std::optional<Amount>> possible = {std::nullopt};
    for (const Change& change : history_.scenario.changes) {
      if (!concerns(change) || made(change) > call_.began) continue;
      if (is_surely_known(change)) possible.clear();
      const bool is_over = change.lifetime && made(change) + *change.lifetime <= call_.began;
      possible.insert(is_over ? std::nullopt : std::optional(change.amount));
    }
    return possible;
  }

  [[nodiscard]] Micros made(const Change& change) const {
    return change.at < 0 ? history_.prepared : history_.start + change.at;
  }

  /// An outage that begins later must not make it forget.
  [[nodiscard]] bool is_surely_known(const Change& change) const {
    const auto delays_it = [&](const Fault& fault) {
      return fault.instance.value_or(call_.plan.instance) == call_.plan.instance &&
             fault.from < change.at + kSecond && change.at < fault.until + (2 * kSecond);
    };
    return change.at < 0 || (made(change) + kSecond <= call_.began &&
                             std::ranges::none_of(history_.scenario.faults, delays_it));
  }

 private:
  const History& history_;
  const Call& call_;
};

void check_ban(const Beliefs& beliefs, const Call& call) {
  const auto possible = beliefs.last_of([&](const Change& change) {
    return change.kind == Change::Kind::ban && change.caller.tenant == call.plan.caller.tenant &&
           change.caller.user == call.plan.caller.user;
  });
  if (!possible.contains(call.banned() ? std::optional<Amount>(0) : std::nullopt))
    throw Broken("a ban is in force from a second after it is set until its end", {&call});
}

void check_limit(const History& history, const Beliefs& beliefs, const Call& call,
                 std::size_t place) {
  const RulePlan& rule = history.scenario.rules[place];
  const LimitStatus* shown = call.limit_of(rule);
  if (shown == nullptr) return;
  const Caller caller = call.plan.caller;
  const auto concerns = [&](const Change& change, Change::Kind kind) {
    return change.kind == kind && change.rule == place &&
           rule.counter_of(change.caller) == rule.counter_of(caller);
  };
  Amount least_credit = 0;
  Amount carried_credit = 0;
  Amount most_credit = 0;
  Micros credits_end = 0;
  for (const Change& change : history.scenario.changes) {
    if (!concerns(change, Change::Kind::credit) || beliefs.made(change) > call.began) continue;
    // It is over when a window has passed. Until a first request starts the period, a further
    // credit takes the earlier ones along.
    const bool carries = rule.from_first_request && beliefs.made(change) < credits_end;
    carried_credit = change.amount + (carries ? carried_credit : 0);
    credits_end = beliefs.made(change) + rule.window;
    if (call.began < credits_end)
      most_credit = std::max(most_credit + change.amount, carried_credit);
    if (rule.lasting && beliefs.is_surely_known(change)) least_credit += change.amount;
  }
  for (const std::optional<Amount> stored : beliefs.last_of(
           [&](const Change& change) { return concerns(change, Change::Kind::override); })) {
    for (const Amount own : rule.unamended_limits(caller)) {
      const Amount credit = shown->limit() - stored.value_or(own);
      if ((credit >= least_credit || rule.adapts) && credit <= most_credit) return;
    }
  }
  throw Broken(rule.name + " has the limit that its overrides and credits give it", {&call});
}

}  // namespace

void draw_amendments(Dice& dice, Scenario& scenario) {
  if (!dice.percent(35)) return;
  for (RulePlan& rule : scenario.rules) {
    rule.takes_limit = rule.key == RulePlan::Key::tenant && dice.percent(40);
    rule.anchored = dice.percent(50);
  }
  for (auto count = dice.one_of({1, 3, 8}); count > 0; --count) {
    const Change& change = scenario.changes.emplace_back(draw_change(dice, scenario));
    RulePlan& rule = scenario.rules[change.rule];
    if (change.kind == Change::Kind::override) rule.stored_limits.push_back(change.amount);
    if (change.kind == Change::Kind::credit) rule.credits += change.amount;
  }
  std::ranges::sort(scenario.changes, {}, &Change::at);
}

void make_change(const Limiter& limiter, const Scenario& scenario, const Change& change) {
  const std::string& rule = scenario.rules[change.rule].name;
  const Attributes attributes = change.caller.attributes();
  const auto with_lifetime = [&](auto item) {
    if (change.lifetime) item.lifetime(std::chrono::milliseconds(*change.lifetime / kMillisecond));
    return std::vector{item};
  };
  // Real servers have their connections cut now and then, and each of these is safe to repeat.
  for (int tries = 0; tries < 10; ++tries) {
    CallStatus status;
    if (change.kind == Change::Kind::credit) {
      status = limiter.credit(rule, attributes, change.amount,
                              std::to_string(&change - scenario.changes.data()));
    } else if (change.kind == Change::Kind::override) {
      status =
          limiter.set_overrides(with_lifetime(StoredOverride(rule, attributes, change.amount)));
    } else {
      status =
          limiter.set_bans(with_lifetime(Ban({{"tenant", attributes.find("tenant").value_or("")},
                                              {"user", attributes.find("user").value_or("")}})));
    }
    if (status.ok()) return;
  }
  throw std::runtime_error("a change to " + rule + " was not stored");
}

Store without_amendments(const Store& store) {
  return detail::Access::make<Store>(
      std::shared_ptr<detail::Backend>(std::make_shared<Unamended>(store)));
}

void check_amendments(const History& history) {
  for (const Call& call : history.calls) {
    if (!history.simulated || call.plan.kind == CallPlan::Kind::reset) continue;
    const Beliefs beliefs(history, call);
    check_ban(beliefs, call);
    // An outage shows the local share, and a repeat the first answer's limit. A call that was
    // given up on does not say which it was.
    if (call.degraded || call.repeated || !(call.admitted() || call.denied())) continue;
    for (std::size_t place = 0; place < history.scenario.rules.size(); ++place)
      check_limit(history, beliefs, call, place);
  }
}

}  // namespace sluice::simulation
