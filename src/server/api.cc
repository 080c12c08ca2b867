#include "server/api.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "server/limit_headers.h"
#include "wire/replies.h"
#include "wire/requests.h"

namespace sluice::server {
namespace {

Response response_to(Decision& decision, bool legacy_headers) {
  const Reason reason = decision.reason();
  if (reason == Reason::invalid_request || reason == Reason::id_conflict) {
    return problem(reason == Reason::id_conflict ? 409 : 400, decision.message(), decision.field());
  }
  Response response{.body = wire::write_decision(decision, decision.ticket().detach())};
  if (!decision.allowed()) response.status = 429;
  if (reason == Reason::store_unavailable || reason == Reason::shutting_down) response.status = 503;
  if (decision.repeated()) response.add_header("Idempotent-Replayed", "true");
  add_limit_headers(response, decision, legacy_headers);
  return response;
}

Response status_response(int code, std::string_view status) {
  return {.status = code, .body = fmt::format(R"({{"status":"{}"}})", status)};
}

Response response_to(TicketStatus status, bool renewing) {
  switch (status) {
    case TicketStatus::ok:
      return status_response(200, "ok");
    case TicketStatus::lease_lost:
      return renewing ? problem(410, "the lease is lost: it expired, and its slot may be taken",
                                "ticket")
                      : status_response(200, "lease_lost");
    case TicketStatus::already_settled:
      return renewing ? problem(410, "ticket is already settled", "ticket")
                      : status_response(200, "already_settled");
    case TicketStatus::unknown:
      return problem(404, "ticket is unknown or has expired", "ticket");
    case TicketStatus::queued:
      return status_response(202, "queued");
    case TicketStatus::invalid_cost:
      return problem(400, "cost is out of bounds", "cost");
    case TicketStatus::store_unavailable:
      break;
  }
  return std::move(status_response(503, "store_unavailable").add_header("Retry-After", "1"));
}

Limiter::DecisionCallback answering(const ExchangePtr& exchange, bool legacy_headers) {
  return [exchange, legacy_headers](Decision decision) {
    exchange->respond_with([decision = std::move(decision), legacy_headers]() mutable {
      return response_to(decision, legacy_headers);
    });
  };
}

}  // namespace

void Api::handle(const ExchangePtr& exchange) const {
  struct Route {
    std::string_view method;
    std::string_view path;
    Audience audience;
    void (Api::*serve)(const ExchangePtr&) const;
  };
  static constexpr auto kRoutes = std::to_array<Route>({
      {"POST", "/v1/acquire", Audience::clients, &Api::acquire},
      {"POST", "/v1/peek", Audience::clients, &Api::peek},
      {"POST", "/v1/settle", Audience::clients, &Api::settle},
      {"POST", "/v1/renew", Audience::clients, &Api::renew},
      {"POST", "/v1/reset", Audience::administrators, &Api::reset},
      {"GET", "/healthz", Audience::anyone, &Api::health},
      {"GET", "/readyz", Audience::anyone, &Api::readiness},
  });
  const std::string_view target = exchange->target();
  const std::string_view method = exchange->method() == "HEAD" ? "GET" : exchange->method();
  const auto* route = std::ranges::find(kRoutes, target.substr(0, target.find('?')), &Route::path);
  if (route == kRoutes.end()) {
    exchange->respond(problem(404, "there is no such route; try POST /v1/acquire"));
  } else if (std::optional<Response> refusal = guard_.check(*exchange, route->audience)) {
    exchange->respond(std::move(*refusal));
  } else if (method != route->method) {
    Response wrong = problem(405, fmt::format("{} takes {}", route->path, route->method));
    exchange->respond(std::move(wrong.add_header("Allow", route->method)));
  } else {
    try {
      (this->*route->serve)(exchange);
    } catch (const wire::BadRequest& error) {
      exchange->respond(problem(400, error.what(), error.field()));
    }
  }
}

void Api::acquire(const ExchangePtr& exchange) const {
  wire::AcquireRequest request = wire::read_acquire(exchange->body());
  limiter_.acquire_async(request.attributes, request.cost,
                         request.options.stop_token(exchange->hung_up()),
                         answering(exchange, legacy_headers_));
}

void Api::peek(const ExchangePtr& exchange) const {
  const wire::AcquireRequest request = wire::read_acquire(exchange->body());
  limiter_.peek_async(request.attributes, request.cost, answering(exchange, legacy_headers_));
}

void Api::reset(const ExchangePtr& exchange) const {
  const wire::ResetRequest request = wire::read_reset(exchange->body());
  limiter_.reset_async(request.attributes, request.rules, answering(exchange, legacy_headers_));
}

void Api::settle(const ExchangePtr& exchange) const {
  const wire::SettleRequest request = wire::read_settle(exchange->body());
  limiter_.settle_async(
      request.ticket, request.cost, request.success,
      [exchange](TicketStatus status) { exchange->respond(response_to(status, false)); });
}

void Api::renew(const ExchangePtr& exchange) const {
  limiter_.renew_async(wire::read_renew(exchange->body()), [exchange](TicketStatus status) {
    exchange->respond(response_to(status, true));
  });
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): routes are member pointers
void Api::health(const ExchangePtr& exchange) const {
  exchange->respond(status_response(200, "ok"));
}

void Api::readiness(const ExchangePtr& exchange) const {
  if (leaving_) {
    exchange->respond(status_response(503, "shutting_down"));
  } else if (store_.ready()) {
    exchange->respond(status_response(200, "ok"));
  } else {
    const bool accepted = exchange->target().ends_with("?degraded=ok");
    exchange->respond(status_response(accepted ? 200 : 503, "degraded"));
  }
}

}  // namespace sluice::server
