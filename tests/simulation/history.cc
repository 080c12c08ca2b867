#include "tests/simulation/history.h"

#include <fmt/format.h>

#include <array>

namespace sluice::simulation {

const LimitStatus* Call::limit_of(const RulePlan& rule) const {
  const auto found = std::ranges::find(limits, rule.name, &LimitStatus::name);
  return found == limits.end() ? nullptr : &*found;
}

Amount Call::estimate(const RulePlan& rule) const {
  return rule.counts_tokens ? plan.tokens : plan.requests;
}

Amount Call::final_cost(const RulePlan& rule) const {
  if (rule.algorithm == Algorithm::concurrency) return 0;
  if (plan.ending == CallPlan::Ending::drop) return estimate(rule);
  if (plan.pause && rule.adapts) return estimate(rule);
  if (rule.count == Count::successes && !plan.success) return 0;
  if (rule.count == Count::failures && plan.success) return 0;
  return rule.counts_tokens ? plan.actual_tokens : plan.requests;
}

std::vector<Copies> History::requests() const {
  std::vector<Copies> all;
  std::map<std::string, std::size_t> places;
  for (const Call& call : calls) {
    if (call.plan.kind != CallPlan::Kind::acquire || call.banned()) continue;
    const std::size_t place = call.plan.id.empty()
                                  ? all.size()
                                  : places.try_emplace(call.plan.id, all.size()).first->second;
    all.resize(std::max(all.size(), place + 1));
    all[place].push_back(&call);
  }
  return all;
}

std::vector<Copies> History::requests_on(const RulePlan& rule, int counter) const {
  const auto resets_it = [&](const Call& call) {
    return call.plan.kind == CallPlan::Kind::reset && rule.counter_of(call.plan.caller) == counter;
  };
  if (std::ranges::any_of(calls, resets_it)) return {};
  std::vector<Copies> found = requests();
  std::erase_if(found, [&](const Copies& copies) {
    return rule.counter_of(copies.front()->plan.caller) != counter;
  });
  return found;
}

std::string History::describe(const Call& call) const {
  constexpr std::array kKinds = {"acquire", "peek", "reset"};
  const auto ms = [](Micros span) { return static_cast<double>(span) / kMillisecond; };
  const CallPlan& plan = call.plan;
  std::string line = fmt::format("{:9.3f} to {:9.3f} instance {} {} t{} u{} requests {} tokens {}",
                                 ms(call.began - start), ms(call.answered - start), plan.instance,
                                 kKinds.at(static_cast<std::size_t>(plan.kind)), plan.caller.tenant,
                                 plan.caller.user, plan.requests, plan.tokens);
  if (!plan.id.empty()) line += " " + plan.id;
  for (const Cancel& cancel : cancels) {
    if (cancel.plan.id != plan.id) continue;
    line += fmt::format(" (cancel {:.3f} to {:.3f} on {}: {} {})", ms(cancel.plan.at),
                        ms(cancel.answered - start), cancel.plan.instance,
                        to_string(cancel.status.reason()), cancel.status.changed());
  }
  if (plan.max_wait > 0) line += fmt::format(" max_wait {}", ms(plan.max_wait));
  if (!plan.hold) line += " unheld";
  line += fmt::format(" -> {}", call.answers == 0 ? "no answer" : to_string(call.reason));
  if (call.degraded) line += " degraded";
  if (call.repeated) line += " repeated";
  if (call.failures > 0) line += fmt::format(" amid {} failures", call.failures);
  if (call.wait > 0) line += fmt::format(" wait {}", ms(call.wait));
  for (const LimitStatus& limit : call.limits) {
    line += fmt::format(" [{} {}/{}{}]", limit.name(), limit.remaining(), limit.limit(),
                        limit.allowed() ? "" : " denies");
  }
  if (!call.has_ticket) return line;
  if (plan.pause) line += fmt::format("; throttled for {}", ms(*plan.pause));
  return line + fmt::format("; at {:.3f} {}", ms(call.ended - start),
                            plan.ending == CallPlan::Ending::drop
                                ? "dropped"
                                : fmt::format("settled {} {}", plan.actual_tokens,
                                              plan.success ? "success" : "failure"));
}

}  // namespace sluice::simulation
