#include "server/config/condition_warnings.h"

#include <fmt/format.h>

#include <algorithm>

#include "rules/scalars.h"
#include "server/config/dead_matches.h"
#include "server/config/usual_forms.h"
#include "support/access.h"
#include "support/text.h"

namespace sluice::server {
namespace {

using detail::CompiledRule;
using detail::ConditionSpec;
using detail::in_quotes;
using detail::MatchSpec;

std::string absence_of(const Config& config, const CompiledRule& rule, std::string_view via) {
  for (const std::string& name : attributes_of(rule.spec())) {
    // The proxy has a warning of its own about this one.
    if (config.supplies(via, name) || (via == "proxy" && name == kUpstreamAttribute)) continue;
    return fmt::format("no request {} has the attribute {}; declare it under attributes",
                       via == "auth" ? "at the gateway hook" : "through the proxy",
                       in_quotes(name));
  }
  return "";
}

/// The values that alone can pass the match, if they are few.
std::vector<std::string> only_values(const MatchSpec& match) {
  constexpr std::size_t kFewValues = 16;
  std::vector<std::string> values;
  if (match.kind == MatchSpec::Kind::equals) values.push_back(match.text);
  if (!match.usual.empty() && !values.empty()) values.push_back(match.usual);
  if (match.kind != MatchSpec::Kind::any_of || match.parts.size() > kFewValues) return values;
  for (const MatchSpec& part : match.parts) {
    const std::vector<std::string> more = only_values(part);
    if (more.empty()) return {};
    values.insert(values.end(), more.begin(), more.end());
  }
  return values;
}

/// The ways in that the rule's `via` lists, unless it also lets in callers whose attributes are not
/// known here.
std::vector<std::string> sole_ways_in(const CompiledRule& rule) {
  const auto& when = rule.spec().base.when;
  const auto found = std::ranges::find(when, "via", &ConditionSpec::attribute);
  std::vector<std::string> ways =
      found == when.end() ? std::vector<std::string>() : only_values(found->match);
  if (std::ranges::any_of(ways,
                          [](const std::string& via) { return via != "auth" && via != "proxy"; }))
    ways.clear();
  return ways;
}

class ConditionWarner {
 public:
  ConditionWarner(Config& config, std::string_view file) : config_(config), file_(file) {
    for (const std::string_view name : kSupplied) names_.emplace(name, name);
    for (const AttributeSource& source : config.sources)
      names_.emplace(detail::as_keyword(source.attribute), source.attribute);
    if (!config.api_keys) return;
    for (const std::string& name : config.api_keys->granted)
      names_.emplace(detail::as_keyword(name), name);
  }

  void check(const CompiledRule& rule, const std::string& place) {
    const detail::RuleSpec& spec = rule.spec();
    // Each is tried against all the rule's own conditions, which may be long lists.
    constexpr std::size_t kMostOverridesTried = 100;
    const std::string owner = fmt::format("rule {}: ", in_quotes(spec.name));
    const bool meets_sluice = std::ranges::any_of(
        kWaysIn, [&](std::string_view via) { return may_apply_via(rule, via); });
    for (const ConditionSpec& condition : spec.base.when) {
      if (meets_sluice || condition.attribute == "via") check(condition, owner);
    }
    for (std::size_t i = 0; i < spec.overrides.size(); ++i) {
      const std::string field = fmt::format("{}overrides[{}].", owner, i);
      for (const ConditionSpec& condition : spec.overrides[i].when) {
        if (meets_sluice) check(condition, field);
        if (i < kMostOverridesTried && contradicts(rule, condition))
          warn(condition, field, "never holds, because the rule's own condition on it does not");
      }
    }
    if (const std::string complaint = meets_sluice ? complaint_of_names(rule) : "";
        !complaint.empty())
      config_.warnings.push_back(fmt::format("{}: {}{}", place, owner, complaint));
  }

  void check(const ConditionSpec& condition, std::string_view owner) {
    if (const std::string complaint = find_dead_match(condition, config_); !complaint.empty())
      warn(condition, owner, complaint);
  }

 private:
  void warn(const ConditionSpec& condition, std::string_view owner, std::string_view complaint) {
    constexpr std::size_t kMostWarnings = 1000;
    if (config_.warnings.size() >= kMostWarnings) return;
    const std::string name = in_quotes(condition.attribute);
    config_.warnings.push_back(fmt::format("{}:{}: {}when.{}: {}", file_, condition.line, owner,
                                           name.substr(1, name.size() - 2), complaint));
  }

  [[nodiscard]] bool contradicts(const CompiledRule& rule, const ConditionSpec& condition) const {
    // A list can have one item for each of the two conditions.
    const AttributeSource* const source = find_source(config_.sources, condition.attribute);
    if (condition.attribute == "generic_key" ||
        (source != nullptr && source->kind == AttributeSource::Kind::claim))
      return false;
    const std::vector<std::string> values = only_values(condition.match);
    return !values.empty() && std::ranges::all_of(values, [&](const std::string& value) {
      Attributes known = {{condition.attribute, value}};
      const detail::Conditions& when = rule.variants().front().when;
      const bool fails_as_given = when.hold_given(known) == false;
      detail::Access::extras(known).has_usual_forms = true;
      return fails_as_given && when.hold_given(known) == false;
    });
  }

  [[nodiscard]] std::string complaint_of_names(const CompiledRule& rule) const {
    for (const std::string& name : attributes_of(rule.spec())) {
      const auto meant = names_.find(detail::as_keyword(name));
      if (meant == names_.end() || config_.supplies("auth", name)) continue;
      return fmt::format("Sluice gives no request the attribute {}; write {}", in_quotes(name),
                         in_quotes(meant->second));
    }
    for (const std::string& via : sole_ways_in(rule)) {
      if (std::string absence = absence_of(config_, rule, via); !absence.empty()) return absence;
    }
    return "";
  }

  Config& config_;
  std::string_view file_;
  /// The attributes that requests can have, by keyword.
  std::map<std::string, std::string> names_;
};

}  // namespace

bool may_apply_via(const CompiledRule& rule, std::string_view via) {
  Attributes known = {{"via", via}};
  detail::Access::extras(known).has_usual_forms = true;
  return rule.variants().front().when.hold_given(known) != false;
}

void add_condition_warnings(Config& config, std::string_view file,
                            const std::vector<std::string>& places) {
  ConditionWarner warner(config, file);
  for (std::size_t i = 0; i < places.size(); ++i)
    warner.check(config.compiled->rules()[i], places[i]);
  for (const PriceEntry& entry : config.prices) {
    for (const ConditionSpec& condition : entry.when.specs) warner.check(condition, "prices: ");
  }
  for (const UpstreamPtr& upstream : config.upstreams.entries) {
    for (const ConditionSpec& condition : upstream->when->specs)
      warner.check(condition, "upstreams: ");
  }
}

std::vector<std::string> find_absent_attributes(const Config& config, std::string_view via,
                                                const std::vector<std::string>& places) {
  std::vector<std::string> warnings;
  for (std::size_t i = 0; i < places.size(); ++i) {
    const CompiledRule& rule = config.compiled->rules()[i];
    if (!may_apply_via(rule, via) || !sole_ways_in(rule).empty()) continue;
    if (const std::string absence = absence_of(config, rule, via); !absence.empty()) {
      warnings.push_back(fmt::format(
          "{}: rule {}: {}, or if the rule is for other callers, add when: {{via: {{not: {}}}}}",
          places[i], in_quotes(rule.spec().name), absence, via));
    }
  }
  return warnings;
}

}  // namespace sluice::server
