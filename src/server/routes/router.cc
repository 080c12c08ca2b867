#include "server/routes/router.h"

#include <fmt/format.h>

namespace sluice::server {

const Router::Route* Router::find(const Head& head) const {
  const auto route =
      std::ranges::find(routes_, head.target().substr(0, head.target().find('?')), &Route::path);
  return route == routes_.end() ? nullptr : &*route;
}

std::size_t Router::body_limit(const Head& head) const {
  const Route* const route = find(head);
  return route != nullptr ? route->max_body_bytes : wire::kMaxBodyBytes;
}

std::optional<Response> Router::screen(const Exchange& exchange) const {
  const Route* const route = find(exchange.head());
  if (route == nullptr || route->max_body_bytes <= wire::kMaxBodyBytes) return std::nullopt;
  return guard_.check(exchange, route->audience);
}

void Router::handle(const ExchangePtr& exchange) const {
  const Head& head = exchange->head();
  const std::string_view method = head.method() == "HEAD" ? "GET" : head.method();
  const Route* const route = find(head);
  if (route == nullptr) {
    exchange->respond(problem(404, "there is no such route; /openapi.json lists them"));
  } else if (const std::optional<Response> refusal = guard_.check(*exchange, route->audience)) {
    exchange->respond(*refusal);
  } else if (!route->method.empty() && method != route->method) {
    exchange->respond(problem(405, fmt::format("{} takes {}", route->path, route->method))
                          .add_header("Allow", route->method));
  } else {
    try {
      route->handler(exchange);
    } catch (const wire::BadRequest& error) {
      exchange->respond(problem(400, error.what(), error.field()));
    }
  }
}

}  // namespace sluice::server
