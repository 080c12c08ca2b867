#include "server/explain/description.h"

#include <boost/json/value_from.hpp>

#include "rules/keys.h"
#include "rules/match_text.h"
#include "rules/names.h"
#include "support/text.h"

namespace sluice::server {
namespace {

namespace json = boost::json;

json::array conditions_in_words(const std::vector<detail::ConditionSpec>& when,
                                const Config& config) {
  json::array words;
  for (const detail::ConditionSpec& condition : when)
    words.emplace_back(shown_text(condition.attribute + ": " + wanted_by(condition, config)));
  return words;
}

json::array first_overrides(const detail::CompiledRule& rule, const Config& config) {
  const std::vector<detail::OverrideSpec>& all = rule.spec().overrides;
  json::array shown;
  for (std::size_t i = 0; i < std::min(all.size(), kMostOverridesShown); ++i) {
    json::object entry{{"when", conditions_in_words(all[i].when, config)}};
    add_quota(entry, rule.variants()[i + 1].quota);
    shown.emplace_back(std::move(entry));
  }
  return shown;
}

void add_options(json::object& out, const detail::RuleSpec& spec) {
  if (spec.limit_from) out["limit_from"] = *spec.limit_from;
  if (spec.anchor_from) out["anchor_from"] = *spec.anchor_from;
  if (spec.timezone) out["timezone"] = *spec.timezone;
  if (!spec.ignore_case.empty()) out["ignore_case"] = json::value_from(spec.ignore_case);
  if (spec.missing == Missing::reject) out["missing"] = "reject";
  if (spec.policy.on_failure == OnFailure::deny) out["on_failure"] = "deny";
  if (spec.policy.on_failure == OnFailure::allow) out["on_failure"] = "allow";
  if (spec.block) {
    json::array& steps = out["block_ms"].emplace_array();
    for (const std::chrono::milliseconds step : *spec.block) steps.emplace_back(step.count());
  }
  if (spec.count == Count::attempts) out["count"] = "attempts";
  if (spec.count == Count::successes) out["count"] = "successes";
  if (spec.count == Count::failures) out["count"] = "failures";
  if (spec.shards > 1) out["shards"] = spec.shards;
  if (spec.local.prefetch) out["prefetch"] = true;
  if (const auto& guard = spec.local.guard)
    out["guard"] = {{"limit", guard->limit}, {"window_ms", guard->window.count()}};
  if (spec.fair) out["fair_by"] = spec.fair->by;
  if (spec.adapt) out["adapt"] = true;
}

}  // namespace

std::string shown_text(std::string_view text) {
  if (detail::is_utf8(text)) return std::string(text);
  std::string escaped;
  detail::append_escaped(escaped, text);
  return escaped;
}

std::string wanted_by(const detail::ConditionSpec& condition, const Config& config) {
  const AttributeSource* const source = find_source(config.sources, condition.attribute);
  const bool is_secret =
      detail::is_secret(condition.attribute) || (source != nullptr && source->secret);
  return is_secret ? "a secret" : match_text(condition.match);
}

void add_quota(json::object& out, const detail::Quota& quota) {
  out["limit"] = quota.limit;
  if (quota.calendar.months > 0) {
    out["months"] = quota.calendar.months;
  } else if (quota.algorithm != detail::Algorithm::concurrency) {
    out["window_ms"] = quota.window / 1000;
  }
  if (quota.algorithm == detail::Algorithm::token_bucket) out["burst"] = quota.capacity();
  if (quota.algorithm == detail::Algorithm::leaky_bucket) out["queue"] = quota.depth;
}

json::object describe(const detail::CompiledRule& rule, const Config& config,
                      bool with_conditions) {
  const detail::RuleSpec& spec = rule.spec();
  std::set<std::string> in_conditions;
  for (const detail::ConditionSpec& condition : spec.base.when)
    in_conditions.insert(condition.attribute);
  json::object out{{"algorithm", name_of(spec.algorithm)},
                   {"key", json::value_from(spec.key)},
                   {"unit", spec.unit},
                   {"shadow", spec.shadow},
                   {"reads", json::value_from(attributes_of(spec))},
                   {"conditions_read", json::value_from(in_conditions)},
                   {"override_count", spec.overrides.size()}};
  add_quota(out, rule.variants().front().quota);
  // Earlier releases gave months a length too.
  if (spec.base.window) out["window_ms"] = spec.base.window->length.count();
  add_options(out, spec);
  if (with_conditions) {
    out["when"] = conditions_in_words(spec.base.when, config);
    out["overrides"] = first_overrides(rule, config);
  }
  return out;
}

}  // namespace sluice::server
