#include "server/routes/operator_routes.h"

#include <boost/json/serialize.hpp>

#include "server/forms/targets.h"
#include "server/routes/statistics.h"
#include "wire/assets.h"

namespace sluice::server {
namespace {

const char* content_type_of(std::string_view path) {
  if (path.ends_with(".js")) return "text/javascript; charset=utf-8";
  if (path.ends_with(".css")) return "text/css; charset=utf-8";
  return path.ends_with(".json") ? "application/json" : "text/html; charset=utf-8";
}

std::string_view admin_access(const Guard& guard, const Exchange& exchange) {
  if (guard.is_administrator(exchange)) return "granted";
  return guard.has_admin_routes() ? "needs_token" : "off";
}

void add_asset(Router& router, std::string_view path, std::string_view bytes) {
  const char* const type = content_type_of(path);
  router.add("GET", path, Audience::anyone, [type, bytes](const ExchangePtr& exchange) {
    Response response{.content_type = type, .body = std::string(bytes)};
    exchange->respond(response.add_header(
        "Content-Security-Policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src "
        "data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"));
  });
}

}  // namespace

void add_operator_routes(Router& router, const Service& service, Monitor& monitor,
                         bool has_envoy_config) {
  add_asset(router, "/", assets::by_path().at("/dashboard.html"));
  for (const auto& [path, bytes] : assets::by_path()) add_asset(router, path, bytes);
  router.add("GET", "/metrics", Audience::clients, [&](const ExchangePtr& exchange) {
    exchange->respond({.content_type = "text/plain; version=0.0.4; charset=utf-8",
                       .body = monitor.metrics(service.api.state(), service.config.get()->rules)});
  });
  router.add("GET", "/v1/stats", Audience::clients,
             [&, has_envoy_config](const ExchangePtr& exchange) {
               const Guard& guard = router.guard();
               boost::json::object answer =
                   statistics(service, monitor, guard.is_administrator(*exchange));
               answer["admin"] = admin_access(guard, *exchange);
               answer["has_envoy_config"] = has_envoy_config;
               answer["digests"] = values_behind(query_values(exchange->head().target(), "digest"));
               exchange->respond({.body = serialize(answer)});
             });
}

}  // namespace sluice::server
