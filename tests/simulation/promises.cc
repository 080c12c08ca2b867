#include "tests/simulation/promises.h"

#include <fmt/format.h>

#include <array>

#include "tests/simulation/amendments.h"
#include "tests/simulation/lockouts.h"
#include "tests/simulation/sharing.h"

namespace sluice::simulation {
namespace {

constexpr std::size_t kLongestHistory = 40;

std::string describe_setting(const Scenario& scenario) {
  constexpr std::array kFaults = {"is down",         "loses requests", "loses replies",
                                  "delays requests", "delays replies", "is overloaded",
                                  "refuses calls",   "moves slots"};
  std::string text = fmt::format("{} instances, {} nodes up to {} us away, local share {}%\n{}",
                                 scenario.instances, scenario.nodes, scenario.latency,
                                 scenario.local_share, scenario.yaml(0));
  for (const Reload& reload : scenario.reloads) {
    text += fmt::format("at {} ms instance {} loads edition {}\n", reload.at / kMillisecond,
                        reload.instance, reload.edition);
  }
  for (const Change& change : scenario.changes) {
    constexpr std::array kChanges = {"ban", "override", "credit"};
    text +=
        fmt::format("at {} ms {} of {} on {} for t{} u{}, for {} ms\n", change.at / kMillisecond,
                    kChanges.at(static_cast<std::size_t>(change.kind)), change.amount,
                    scenario.rules[change.rule].name, change.caller.tenant, change.caller.user,
                    change.lifetime.value_or(-kMillisecond) / kMillisecond);
  }
  for (const Fault& fault : scenario.faults) {
    text += fmt::format("from {} to {} ms node {} {}{}\n", fault.from / kMillisecond,
                        fault.until / kMillisecond, fault.node,
                        kFaults.at(static_cast<std::size_t>(fault.kind)),
                        fault.instance ? fmt::format(" for instance {}", *fault.instance) : "");
  }
  return text;
}

std::string report(const History& history, const Broken& broken) {
  std::string text = fmt::format("seed {}: {}\n{}", history.scenario.seed, broken.what(),
                                 describe_setting(history.scenario));
  Copies calls = broken.calls;
  std::ranges::sort(calls, {}, [](const Call* call) { return std::pair(call->began, call); });
  for (std::size_t i = 0; i < std::min(calls.size(), kLongestHistory); ++i)
    text += history.describe(*calls[i]) + '\n';
  if (calls.size() > kLongestHistory)
    text += fmt::format("and {} more\n", calls.size() - kLongestHistory);
  return text;
}

}  // namespace

std::optional<std::string> find_broken_promise(const History& history) {
  try {
    check_answers(history);
    check_cancels(history);
    check_amendments(history);
    for (const RulePlan& rule : history.scenario.rules) {
      for (int counter = 0; counter < 3; ++counter) {
        if (!rule.shadow) check_bounds(history, rule, counter);
        if (!rule.shadow && !rule.block.empty()) check_blocks(history, rule, counter);
        if (rule.adapts) check_adaptation(history, rule, counter);
        if (rule.lasting) check_balance(history, rule, counter);
      }
    }
  } catch (const Broken& broken) {
    return report(history, broken);
  }
  return std::nullopt;
}

}  // namespace sluice::simulation
