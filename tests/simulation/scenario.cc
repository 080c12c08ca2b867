#include "tests/simulation/scenario.h"

#include <fmt/format.h>

#include <array>

#include "rules/names.h"
#include "tests/simulation/lockouts.h"
#include "tests/simulation/sharing.h"

namespace sluice::simulation {
namespace {

constexpr Amount kOwnLimit = 7;

std::string overrides_yaml(const RulePlan& rule, int edition) {
  std::string list;
  // Numbers so far from the rule's own that using them for another caller shows at once.
  const bool may_override = !rule.is_shared() || rule.key == RulePlan::Key::tenant;
  if (edition > 0 && may_override) list += "{when: {tenant: vip}, limit: 1000000000000}, ";
  if (edition > 1 && !rule.is_shared()) list += "{when: {plan: vip}, limit: 2000000000000}, ";
  if (!rule.override_on.empty()) {
    list += fmt::format("{{when: {{{}: {}}}, limit: {}}}", rule.override_on,
                        rule.override_on == "plan" ? "pro" : "t0", rule.override_limit);
  }
  return list.empty() ? "" : fmt::format(", overrides: [{}]", list);
}

std::string local_yaml(const RulePlan& rule) {
  std::string parts;
  if (rule.guard_limit > 0) {
    parts += fmt::format("guard: {{limit: {}, window: {}ms}}, ", rule.guard_limit,
                         rule.guard_window / kMillisecond);
  }
  if (rule.denials > 0) parts += fmt::format("denials: {}ms, ", rule.denials / kMillisecond);
  if (rule.prefetch > 0) parts += fmt::format("prefetch: {}", rule.prefetch);
  return parts.empty() ? "" : fmt::format(", local: {{{}}}", parts);
}

std::string algorithm_yaml(const RulePlan& rule) {
  const std::string span = rule.monthly ? "1mo" : fmt::format("{}ms", rule.window / kMillisecond);
  std::string text =
      fmt::format("algorithm: {}, {}: {}", name_of(rule.algorithm),
                  rule.algorithm == Algorithm::concurrency ? "lease" : "window", span);
  if (rule.from_first_request) text += ", align: first_request";
  if (rule.buckets > 0) text += fmt::format(", buckets: {}, strict: {}", rule.buckets, rule.strict);
  if (rule.algorithm == Algorithm::token_bucket) text += fmt::format(", burst: {}", rule.depth);
  if (rule.algorithm == Algorithm::leaky_bucket) text += fmt::format(", queue: {}", rule.depth);
  return text;
}

}  // namespace

Attributes Caller::attributes() const {
  Attributes attributes = {{"tenant", fmt::format("t{}", tenant)},
                           {"user", fmt::format("u{}", user)},
                           {"plan", tenant == 0 ? "pro" : "free"},
                           {"since", "2025-03-31"}};
  if (tenant == 1) attributes.set("quota", std::to_string(kOwnLimit));
  return attributes;
}

int RulePlan::counter_of(Caller caller) const {
  if (key == Key::none) return 0;
  return key == Key::tenant ? caller.tenant : caller.user;
}

std::vector<Amount> RulePlan::unamended_limits(Caller caller) const {
  if (takes_limit && caller.tenant == 1) return {kOwnLimit};
  if (!override_on.empty() && caller.tenant == 0) return {override_limit};
  return {limit, later_limit};
}

Amount RulePlan::least_limit(Caller caller) const {
  const Amount least = std::ranges::min(unamended_limits(caller));
  return stored_limits.empty() ? least : std::min(least, std::ranges::min(stored_limits));
}

Amount RulePlan::most_limit(Caller caller) const {
  const Amount most = std::ranges::max(unamended_limits(caller));
  return credits + (stored_limits.empty() ? most : std::max(most, std::ranges::max(stored_limits)));
}

bool RulePlan::needs_ticket() const {
  return algorithm == Algorithm::concurrency || counts_tokens || count == Count::successes ||
         count == Count::failures || adapts;
}

std::string RulePlan::yaml(int edition) const {
  constexpr std::array kKeys = {"", "tenant", "user"};
  constexpr std::array kCounts = {"admitted", "attempts", "successes", "failures"};
  constexpr std::array kPolicies = {"local", "deny", "allow"};
  std::string text = fmt::format("{{name: {}, key: [{}], {}, limit: {}", name,
                                 kKeys.at(static_cast<std::size_t>(key)), algorithm_yaml(*this),
                                 edition == 2 ? later_limit : limit);
  if (counts_tokens) text += ", unit: tokens";
  if (count != Count::admitted)
    text += fmt::format(", count: {}", kCounts.at(static_cast<std::size_t>(count)));
  if (on_failure != OnFailure::local)
    text += fmt::format(", on_failure: {}", kPolicies.at(static_cast<std::size_t>(on_failure)));
  if (takes_limit) text += ", limit_from: quota";
  if (anchored && monthly) text += ", anchor_from: since";
  if (shadow) text += ", shadow: true";
  if (shards > 1) text += fmt::format(", shards: {}", shards);
  return text + lockout_yaml(*this) + sharing_yaml(*this) + local_yaml(*this) +
         overrides_yaml(*this, edition) + "}";
}

std::string Scenario::yaml(int edition) const {
  std::string text = "rules:\n";
  for (const RulePlan& rule : rules) text += "  - " + rule.yaml(edition) + "\n";
  return text;
}

bool Scenario::has_fault(Fault::Kind kind) const {
  return std::ranges::count(faults, kind, &Fault::kind) > 0;
}

}  // namespace sluice::simulation
