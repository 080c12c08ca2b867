#include "server/routes/router.h"

#include <fmt/format.h>

#include "wire/requests.h"

namespace sluice::server {

void Router::handle(const ExchangePtr& exchange) const {
  const Head& head = exchange->head();
  const std::string_view method = head.method() == "HEAD" ? "GET" : head.method();
  const auto route =
      std::ranges::find(routes_, head.target().substr(0, head.target().find('?')), &Route::path);
  if (route == routes_.end()) {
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
