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

/// The check with the numbers that the file gives it, or null if a key attribute is absent.
Check* add_check(const CompiledRule& rule, const CompiledRule::Variant& variant,
                 const Attributes& attributes, Checks& checks) {
  std::string key = counter_key(rule.spec(), variant.stem, attributes);
  if (key.empty()) return nullptr;
  // The conversion lets the check be made in place.
  struct Maker {
    const CompiledRule& rule;
    const CompiledRule::Variant& variant;
    std::string& key;
    explicit operator Check() const { return variant_check(rule, variant, std::move(key)); }
  };
  return &checks.emplace_back(Maker{.rule = rule, .variant = variant, .key = key});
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

std::optional<Fault> match_rules(const RuleSet& rules, const Amendments& amendments,
                                 const Attributes& attributes, const Cost& cost, Checks& checks) {
  if (auto fault = find_fault(attributes)) return fault;
  if (auto fault = find_fault(cost)) return fault;
  return match_unbounded(rules, amendments, attributes, cost, checks);
}

std::optional<Fault> match_unbounded(const RuleSet& rules, const Amendments& amendments,
                                     const Attributes& attributes, const Cost& cost,
                                     Checks& checks) {
  const ConditionIndex::Places places = rules.applying_to(attributes);
  checks.reserve(std::min(places.size(), kMaxMatchingRules));
  for (const std::size_t place : places) {
    const CompiledRule& rule = rules.rules()[place];
    const RuleSpec& spec = rule.spec();
    const CompiledRule::Variant& variant = rule.variants()[resolve_variant(rule, attributes)];
    if (Check* check = add_check(rule, variant, attributes, checks)) {
      check->claim.cost = amount_of(cost, spec.unit);
      if (auto fault = resolve_from_request(rule, variant, attributes, *check)) return fault;
      resolve_from_store(rule, variant, amendments, *check);
    } else if (spec.missing == Missing::reject && !spec.shadow) {
      return missing_attribute(spec, attributes);
    }
  }
  return check_count(checks);
}

std::optional<Fault> match_for_reset(const RuleSet& rules, const Amendments& amendments,
                                     const Attributes& attributes,
                                     const std::vector<std::string>& only, Checks& checks) {
  if (auto fault = find_fault(attributes)) return fault;
  for (const std::string& name : only) {
    if (rules.find(name) == nullptr) {
      return Fault{.field = "rules", .message = "rules: there is no rule " + in_quotes(name)};
    }
  }
  for (const std::size_t place : rules.applying_to(attributes)) {
    const CompiledRule& rule = rules.rules()[place];
    if (!only.empty() && std::ranges::count(only, rule.spec().name) == 0) continue;
    const CompiledRule::Variant& variant = rule.variants()[resolve_variant(rule, attributes)];
    if (Check* check = add_check(rule, variant, attributes, checks)) {
      if (auto fault = resolve_from_request(rule, variant, attributes, *check)) return fault;
      resolve_from_store(rule, variant, amendments, *check);
    }
  }
  return check_count(checks);
}

void match_again(const RuleSet& rules, const PastOverrides& past, const Amendments& amendments,
                 Checks& checks) {
  for (Check& check : checks) {
    const CompiledRule* rule = rules.find(check.label.name);
    if (rule == nullptr) continue;
    check.label.policy = rule->spec().policy;
    resolve_again(*rule, past, amendments, check);
  }
}

}  // namespace sluice::detail
