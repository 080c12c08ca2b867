#include "server/routes/operator_routes.h"

#include <boost/json.hpp>

#include "rules/keys.h"
#include "rules/names.h"
#include "wire/assets.h"

namespace sluice::server {
namespace {

namespace json = boost::json;

json::object rule_figures(Monitor& monitor, const std::string& name) {
  const Monitor::RuleCounters& counters = monitor.counters_of(name);
  return {{"name", name},
          {"admitted", counters.admitted.value()},
          {"denied", counters.denied.value()},
          {"shadow_denials", counters.shadow_denials.value()}};
}

json::object describe_rule(Monitor& monitor, const detail::CompiledRule& rule) {
  const detail::RuleSpec& spec = rule.spec();
  json::object out = rule_figures(monitor, spec.name);
  out["algorithm"] = name_of(spec.algorithm);
  out["key"] = json::value_from(spec.key);
  out["limit"] = rule.variants().front().quota.limit;
  out["unit"] = spec.unit;
  out["shadow"] = spec.shadow;
  if (spec.base.window) out["window_ms"] = spec.base.window->length.count();
  if (const int months = rule.variants().front().quota.calendar.months; months > 0)
    out["months"] = months;
  return out;
}

json::object statistics(const Service& service, Monitor& monitor) {
  const detail::LimiterState state = service.api.state();
  const ConfigPtr config = service.config.get();
  json::array rules;
  for (const detail::CompiledRule& rule : config->compiled->rules())
    rules.emplace_back(describe_rule(monitor, rule));
  // Envoy's limits, and rules that a reload removed.
  for (const std::string& name : monitor.rule_names()) {
    if (config->compiled->find(name) == nullptr) rules.emplace_back(rule_figures(monitor, name));
  }
  json::array denied;
  for (const DeniedKeys::Entry& entry : monitor.denied_keys.top(10)) {
    denied.emplace_back(json::object{{"rule", entry.rule},
                                     {"key", detail::readable_values(entry.key)},
                                     {"denials", entry.denials}});
  }
  return {{"version", SLUICE_VERSION}, {"store", state.in_memory ? "memory" : "redis"},
          {"ready", state.ready},      {"instances", state.instances},
          {"waiters", state.waiters},  {"reload_errors", json::value_from(monitor.reload_errors())},
          {"rules", std::move(rules)}, {"most_denied", std::move(denied)}};
}

void add_asset(Router& router, std::string_view path, const char* type, std::string_view bytes) {
  router.add("GET", path, Audience::anyone, [type, bytes](const ExchangePtr& exchange) {
    Response response{.content_type = type, .body = std::string(bytes)};
    exchange->respond(response.add_header(
        "Content-Security-Policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src "
        "data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"));
  });
}

}  // namespace

void add_operator_routes(Router& router, const Service& service, Monitor& monitor) {
  add_asset(router, "/", "text/html; charset=utf-8", assets::dashboard_html);
  add_asset(router, "/dashboard.js", "text/javascript; charset=utf-8", assets::dashboard_js);
  add_asset(router, "/page.css", "text/css; charset=utf-8", assets::page_css);
  add_asset(router, "/openapi.json", "application/json", assets::openapi_json);
  router.add("GET", "/metrics", Audience::clients, [&](const ExchangePtr& exchange) {
    exchange->respond({.content_type = "text/plain; version=0.0.4; charset=utf-8",
                       .body = monitor.metrics(service.api.state(), service.config.get()->rules)});
  });
  router.add("GET", "/v1/stats", Audience::clients, [&](const ExchangePtr& exchange) {
    exchange->respond({.body = serialize(statistics(service, monitor))});
  });
}

}  // namespace sluice::server
