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

json::array most_denied(Monitor& monitor) {
  json::array denied;
  for (const DeniedKeys::Entry& entry : monitor.denied_keys.top(kDeniedKeysShown)) {
    const std::string key = detail::LongValues::of_process().find(entry.key).value_or(entry.key);
    denied.emplace_back(json::object{{"rule", entry.rule},
                                     {"key", detail::readable_values(key)},
                                     {"values", each_value(key)},
                                     {"denials", entry.denials}});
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
          {"declared_attributes", std::move(declared)},
          {"rules", rule_list(*config, monitor, is_for_admin)},
          {"most_denied", most_denied(monitor)}};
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
