#include "rules/rule_set.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>

#include "rules/bounds.h"
#include "rules/keys.h"
#include "rules/quotas.h"
#include "sluice/error.h"
#include "support/access.h"
#include "support/text.h"

namespace sluice::detail {
namespace {

void check_name(const std::string& name, const std::string& field) {
  if (name.empty() || name.size() > kMaxNameBytes || !is_utf8(name) ||
      std::ranges::any_of(name, [](unsigned char c) { return absl::ascii_iscntrl(c); })) {
    throw ConfigError(
        field, fmt::format("must be one line of UTF-8 text, 1 to {} bytes long", kMaxNameBytes));
  }
}

void check_key(const std::vector<std::string>& key) {
  if (key.size() > kMaxAttributes) {
    throw ConfigError("key", fmt::format("has more than {} attributes", kMaxAttributes));
  }
  for (const std::string& attribute : key) {
    check_name(attribute, "key");
    if (std::ranges::count(key, attribute) > 1) {
      throw ConfigError("key", fmt::format("names {} twice; remove one", in_quotes(attribute)));
    }
  }
}

}  // namespace

CompiledRule::CompiledRule(RuleSpec spec) : spec_(std::move(spec)) {
  check_name(spec_.name, "name");
  check_name(spec_.unit, "unit");
  check_key(spec_.key);
  if (spec_.algorithm == Algorithm::concurrency && spec_.count != Count::admitted) {
    throw ConfigError("count", "concurrency counts only admitted calls; remove it");
  }
  const auto add_variant = [&](const OverrideSpec& numbers, const std::string& path) {
    const Quota quota = make_quota(spec_, numbers, path);
    variants_.push_back({.when = Conditions(numbers.when, path + "when"),
                         .quota = quota,
                         .stem = key_stem(spec_, quota),
                         .shortcuts = make_shortcuts(spec_, quota)});
  };
  add_variant(spec_.base, "");
  for (const OverrideSpec& numbers : spec_.overrides) {
    const std::string path = fmt::format("overrides[{}].", variants_.size() - 1);
    if (numbers.when.empty()) {
      throw ConfigError(path + "when", "is missing; say which requests get these numbers");
    }
    add_variant(numbers, path);
  }
}

bool CompiledRule::applies_to(const Attributes& attributes) const {
  return variants_.front().when.hold_for(attributes);
}

std::size_t CompiledRule::variant_for(const Attributes& attributes) const {
  for (std::size_t i = 1; i < variants_.size(); ++i) {
    if (variants_[i].when.hold_for(attributes)) return i;
  }
  return 0;
}

RuleSet::RuleSet(const std::vector<Rule>& rules) {
  for (const Rule& rule : rules) {
    try {
      add(*Access::impl(rule));
    } catch (const ConfigError& error) {
      throw ConfigError(error.field(), fmt::format("rule {}: {}: {}", in_quotes(rule.name()),
                                                   error.field(), error.what()));
    }
  }
}

void RuleSet::add(RuleSpec spec) {
  if (rules_.size() == kMaxRules) {
    throw ConfigError("rules", fmt::format("there are more than {}; use overrides", kMaxRules));
  }
  if (find(spec.name) != nullptr) {
    throw ConfigError("name", "another rule has this name; rename one");
  }
  rules_.emplace_back(std::move(spec));
}

const CompiledRule* RuleSet::find(std::string_view name) const {
  const auto found = std::ranges::find_if(
      rules_, [&](const CompiledRule& rule) { return rule.spec().name == name; });
  return found == rules_.end() ? nullptr : &*found;
}

std::set<std::string> attributes_of(const RuleSpec& rule) {
  std::set<std::string> names(rule.key.begin(), rule.key.end());
  for (const ConditionSpec& condition : rule.base.when) names.insert(condition.attribute);
  for (const OverrideSpec& numbers : rule.overrides) {
    for (const ConditionSpec& condition : numbers.when) names.insert(condition.attribute);
  }
  return names;
}

}  // namespace sluice::detail
