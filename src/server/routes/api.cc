#include "server/routes/api.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "server/common/bans.h"
#include "server/common/limit_headers.h"
#include "server/identity/stated.h"
#include "server/routes/call_replies.h"
#include "wire/replies.h"
#include "wire/requests.h"

namespace sluice::server {
namespace {

Response response_to(Decision& decision, bool legacy_headers) {
  const Reason reason = decision.reason();
  if (reason == Reason::invalid_request || reason == Reason::id_conflict) {
    return problem(reason == Reason::id_conflict ? 409 : 400, decision.message(), decision.field());
  }
  const wire::DetachedTicket ticket{
      .renew_after = detail::ServerApi::renewal_interval(decision.ticket()),
      .text = decision.ticket().detach()};
  Response response{.body = wire::write_decision(decision, ticket)};
  response.status = status_of(decision);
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

/// The limiter itself finds the bans on attributes as they are stated.
bool answer_if_banned(const Service& service, Exchange& exchange, const Attributes& attributes,
                      detail::Intent intent) {
  std::optional<Decision> ban = find_ban_on_other_spelling(service, attributes, intent);
  if (ban) exchange.respond(response_to(*ban, service.legacy_headers));
  return ban.has_value();
}

Response readiness(const Service& service, std::string_view target) {
  if (service.leaving) return status_response(503, "shutting_down");
  if (service.api.is_ready()) return status_response(200, "ok");
  return status_response(target.ends_with("?degraded=ok") ? 200 : 503, "degraded");
}

Limiter::TicketCallback answering_ticket(const ExchangePtr& exchange, bool renewing) {
  return [exchange, renewing](TicketStatus status) {
    exchange->respond_with([=] { return response_to(status, renewing); });
  };
}

}  // namespace

void add_api_routes(Router& router, const Service& service) {
  router.add("POST", "/v1/acquire", Audience::clients, [&](const ExchangePtr& exchange) {
    wire::AcquireRequest request = wire::read_acquire(exchange->body());
    if (answer_if_banned(service, *exchange, request.attributes, detail::Intent::acquire)) return;
    service.limiter.acquire_async(request.attributes, request.cost,
                                  request.options.stop_token(exchange->hung_up()),
                                  answering(exchange, service.legacy_headers));
  });
  router.add("POST", "/v1/peek", Audience::clients, [&](const ExchangePtr& exchange) {
    wire::AcquireRequest request = wire::read_acquire(exchange->body());
    spell_as_via_says(request.attributes, *service.config.get());
    if (answer_if_banned(service, *exchange, request.attributes, detail::Intent::peek)) return;
    service.limiter.peek_async(request.attributes, request.cost,
                               answering(exchange, service.legacy_headers));
  });
  router.add("POST", "/v1/settle", Audience::clients, [&](const ExchangePtr& exchange) {
    const wire::SettleRequest request = wire::read_settle(exchange->body());
    service.api.settle(request.ticket, request.settlement, answering_ticket(exchange, false));
  });
  router.add("POST", "/v1/renew", Audience::clients, [&](const ExchangePtr& exchange) {
    service.limiter.renew_async(wire::read_renew(exchange->body()),
                                answering_ticket(exchange, true));
  });
  router.add("POST", "/v1/cancel", Audience::clients, [&](const ExchangePtr& exchange) {
    service.limiter.cancel_async(
        wire::read_cancel(exchange->body()), [exchange](CallStatus status) {
          exchange->respond_with([status = std::move(status)] { return reply_to(status); });
        });
  });
  router.add("POST", "/v1/reset", Audience::administrators, [&](const ExchangePtr& exchange) {
    wire::ResetRequest request = wire::read_reset(exchange->body());
    spell_as_via_says(request.attributes, *service.config.get());
    service.limiter.reset_async(request.attributes, request.rules,
                                answering(exchange, service.legacy_headers));
  });
  router.add("GET", "/healthz", Audience::anyone,
             [](const ExchangePtr& exchange) { exchange->respond(status_response(200, "ok")); });
  router.add("GET", "/readyz", Audience::anyone, [&](const ExchangePtr& exchange) {
    exchange->respond(readiness(service, exchange->head().target()));
  });
}

}  // namespace sluice::server
