#include "server/routes/statistics.h"

#include <absl/strings/str_split.h>

#include <boost/json/value_from.hpp>

#include "rules/keys.h"
#include "rules/long_values.h"
#include "server/explain/description.h"
#include "support/text.h"

namespace sluice::server {
namespace {

namespace json = boost::json;

constexpr std::size_t kDeniedKeysShown = 10;

json::object with_figures(json::object rule, const std::string& name, Monitor& monitor) {
  const Monitor::RuleCounters& counters = monitor.counters_of(name);
  rule["name"] = name;
  rule["admitted"] = counters.admitted.value();
  rule["denied"] = counters.denied.value();
  rule["shadow_denials"] = counters.shadow_denials.value();
  if (const auto limit = rule.contains("adapt") ? monitor.limit_in_force(name) : std::nullopt)
    rule["limit_in_force"] = *limit;
  return rule;
}

json::array rule_list(const Config& config, Monitor& monitor, bool is_for_admin) {
  json::array rules;
  for (const detail::CompiledRule& rule : config.compiled->rules())
    rules.emplace_back(
        with_figures(describe(rule, config, is_for_admin), rule.spec().name, monitor));
  // Envoy's limits, and rules that a reload removed.
  for (const std::string& name : monitor.rule_names()) {
    if (config.compiled->find(name) == nullptr) rules.emplace_back(with_figures({}, name, monitor));
  }
  return rules;
}

json::object request_totals(const Monitor& monitor) {
  const Monitor::Totals totals = monitor.totals();
  json::object by_reason;
  for (std::size_t reason = 0; reason < totals.requests.size(); ++reason)
    by_reason[to_string(static_cast<Reason>(reason))] = totals.requests[reason];
  return {{"by_reason", by_reason}, {"unmatched", totals.unmatched}, {"degraded", totals.degraded}};
}

json::array each_value(const std::string& escaped) {
  json::array values;
  for (const std::string& value : std::vector<std::string>(absl::StrSplit(escaped, ':')))
    values.emplace_back(shown_text(detail::percent_decoded(value)));
  return values;
}

/// After a reload, the rule of that name may count by other attributes.
bool is_in_use(const DeniedKeys::Entry& entry, const Config& config) {
  const detail::CompiledRule* const rule = config.compiled->find(entry.rule);
  return rule != nullptr && std::ranges::any_of(rule->variants(), [&](const auto& variant) {
           return detail::counter_name(entry.key).starts_with(variant.stem);
         });
}

json::array most_denied(const Config& config, Monitor& monitor) {
  json::array denied;
  for (const DeniedKeys::Entry& entry : monitor.denied_keys.top(kDeniedKeysShown)) {
    const std::string stored(detail::values_of(entry.key));
    const std::string values = detail::LongValues::of_process().find(stored).value_or(stored);
    json::object item{
        {"rule", entry.rule}, {"key", detail::readable_values(values)}, {"denials", entry.denials}};
    if (is_in_use(entry, config)) item["values"] = each_value(values);
    denied.emplace_back(std::move(item));
  }
  return denied;
}

}  // namespace

json::object statistics(const Service& service, Monitor& monitor, bool is_for_admin) {
  const detail::LimiterState state = service.api.state();
  const ConfigPtr config = service.config.get();
  json::array declared;
  for (const AttributeSource& source : config->sources) declared.emplace_back(source.attribute);
  return {{"version", SLUICE_VERSION},
          {"store", state.in_memory ? "memory" : "redis"},
          {"ready", state.ready},
          {"trouble", shown_text(state.trouble)},
          {"instances", state.instances},
          {"waiters", state.waiters},
          {"reload_errors", json::value_from(monitor.reload_errors())},
          {"requests", request_totals(monitor)},
          {"bans", state.bans},
          {"has_credentials", config->api_keys.has_value() || config->jwt != nullptr},
          {"declared_attributes", std::move(declared)},
          {"rules", rule_list(*config, monitor, is_for_admin)},
          {"most_denied", most_denied(*config, monitor)}};
}

json::object values_behind(const std::vector<std::string>& digests) {
  json::object found;
  for (const std::string& digest : digests) {
    if (const auto values = detail::LongValues::of_process().find(digest))
      found[digest] = each_value(*values);
  }
  return found;
}

}  // namespace sluice::server
