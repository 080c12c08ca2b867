#include "rules/matching.h"

#include <fmt/format.h>

#include "rules/bounds.h"
#include "rules/keys.h"
#include "rules/resolve.h"
#include "support/access.h"
#include "support/text.h"

namespace sluice::detail {
namespace {

Amount amount_of(const Cost& cost, std::string_view unit) {
  for (const auto& [name, amount] : Access::data(cost)) {
    if (name == unit) return amount;
  }
  return unit == kRequests ? 1 : 0;
}

/// False if one of the rule's key attributes is absent.
bool add_check(const CompiledRule& rule, const Attributes& attributes, const Cost& cost,
               Checks& checks) {
  const RuleSpec& spec = rule.spec();
  const CompiledRule::Variant& variant = rule.variants()[resolve_variant(rule, attributes)];
  std::string key = counter_key(spec, variant.stem, attributes);
  if (key.empty()) return false;
  const Claim claim{.quota = variant.quota,
                    .cost = amount_of(cost, spec.unit),
                    .shadow = spec.shadow,
                    .counts_attempts = spec.count == Count::attempts,
                    .block = rule.block_steps()};
  Label& label = checks.emplace_back(std::move(key), claim, rule.label(), Shard()).label;
  label.variant = variant.identity;
  label.shortcuts = variant.shortcuts;
  return true;
}

Fault missing_attribute(const RuleSpec& rule, const Attributes& attributes) {
  const auto absent = [&](const std::string& name) { return !attributes.find(name); };
  const std::string field = "attributes." + *std::ranges::find_if(rule.key, absent);
  return {
      .field = field,
      .message = fmt::format("{} is missing; rule {} requires it", field, in_quotes(rule.name))};
}

std::optional<Fault> check_count(const Checks& checks) {
  if (checks.size() <= kMaxMatchingRules) return std::nullopt;
  return Fault{.field = "attributes",
               .message = fmt::format("attributes match more than {} rules", kMaxMatchingRules)};
}

}  // namespace

std::optional<Fault> match_rules(const RuleSet& rules, const Attributes& attributes,
                                 const Cost& cost, Checks& checks) {
  if (auto fault = find_fault(attributes)) return fault;
  if (auto fault = find_fault(cost)) return fault;
  const ConditionIndex::Places places = rules.applying_to(attributes);
  checks.reserve(std::min(places.size(), kMaxMatchingRules));
  for (const std::size_t place : places) {
    const CompiledRule& rule = rules.rules()[place];
    if (add_check(rule, attributes, cost, checks)) continue;
    if (rule.spec().missing == Missing::reject && !rule.spec().shadow) {
      return missing_attribute(rule.spec(), attributes);
    }
  }
  return check_count(checks);
}

std::optional<Fault> match_for_reset(const RuleSet& rules, const Attributes& attributes,
                                     const std::vector<std::string>& only, Checks& checks) {
  if (auto fault = find_fault(attributes)) return fault;
  for (const std::string& name : only) {
    if (rules.find(name) == nullptr) {
      return Fault{.field = "rules", .message = "rules: there is no rule " + in_quotes(name)};
    }
  }
  for (const std::size_t place : rules.applying_to(attributes)) {
    const CompiledRule& rule = rules.rules()[place];
    if (only.empty() || std::ranges::count(only, rule.spec().name) > 0)
      add_check(rule, attributes, {}, checks);
  }
  return check_count(checks);
}

void match_again(const RuleSet& rules, const PastOverrides& past, Checks& checks) {
  for (Check& check : checks) {
    const CompiledRule* rule = rules.find(check.label.name);
    if (rule == nullptr) continue;
    check.label.policy = rule->spec().policy;
    resolve_again(*rule, past, check);
  }
}

}  // namespace sluice::detail
