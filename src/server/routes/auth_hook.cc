#include "server/routes/auth_hook.h"

#include <absl/strings/numbers.h>
#include <fmt/format.h>

#include "server/common/bans.h"
#include "server/common/denials.h"
#include "server/common/limit_headers.h"
#include "server/common/one_way.h"
#include "server/common/readings.h"
#include "server/forms/targets.h"
#include "server/identity/identify.h"
#include "server/jwt/tokens.h"
#include "server/log/incidents.h"
#include "server/log/log.h"

namespace sluice::server {
namespace {

/// A gateway sets one of the names and passes the other on from its client, so they must agree.
std::optional<std::string_view> relayed(const Head& head, std::string_view name,
                                        std::string_view other_name) {
  std::optional<std::string_view> found;
  bool agree = true;
  head.for_each([&](std::string_view own, std::string_view value) {
    if (!equal_ignoring_case(own, name) && !equal_ignoring_case(own, other_name)) return;
    agree = agree && value == found.value_or(value);
    found = value;
  });
  if (agree) return found;
  throw Refusal(400, fmt::format("{} and {} must have one value between them", name, other_name),
                std::string(name));
}

/// 0 if it is not asked for.
int read_deny_status(std::string_view target) {
  const std::vector<std::string> given = query_values(target, "deny_status");
  int status = 0;
  // Caddy may add its client's query, which must not change anything.
  return !given.empty() && absl::SimpleAtoi(given.front(), &status) && status >= 400 &&
                 status <= 599
             ? status
             : 0;
}

/// nginx passes on only 401 and 403, and closes the connection after a reply with a body.
Response for_gateway(Response response, int deny_status) {
  if (deny_status == 0 || response.status == 200) return response;
  response.add_header("Sluice-Status", fmt::to_string(response.status));
  response.body.clear();
  if (response.status != 401) response.status = deny_status;
  return response;
}

ClientRequest read_relayed(const Service& service, const Exchange& exchange, bool is_first_try) {
  const Head& head = exchange.head();
  if (static std::atomic_flag warned; head.find("X-Forwarded-For") &&
                                      !service.trusted_proxies.contains(exchange.peer()) &&
                                      !warned.test_and_set()) {
    log(LogLevel::warning,
        "X-Forwarded-For is ignored, because its sender is not a --trusted-proxy");
  }
  const ClientAddress client = client_address(exchange.peer(), head, service.trusted_proxies);
  if (client.fault && is_first_try) report(Incident::unreadable_address, *client.fault);
  return {
      .via = "auth",
      .method = relayed(head, "X-Forwarded-Method", "X-Original-Method").value_or(head.method()),
      .host = relayed(head, "X-Forwarded-Host", "X-Original-Host")
                  .value_or(head.find("Host").value_or("")),
      .target = relayed(head, "X-Forwarded-Uri", "X-Original-URI").value_or("/"),
      .address = client.address,
      .head = head};
}

void refuse_client(const Refusal& refusal, Exchange& exchange, int deny_status) {
  if (refusal.status == 400) report(Incident::unusable_request, refusal.what());
  if (refusal.status == 401) report(Incident::bad_credential_at_hook, refusal.what());
  exchange.respond(for_gateway(worded(as_problem, refusal, exchange.head()), deny_status));
}

void answer_gateway(const Service& service, const ExchangePtr& exchange, bool is_first_try) {
  const int deny_status = read_deny_status(exchange->head().target());
  const ConfigPtr config = service.config.get();
  if (!config->hook_warnings.empty() && !config->has_met_hook.test_and_set()) {
    for (const std::string& warning : config->hook_warnings) log(LogLevel::warning, warning);
  }
  auto answer = [&service, config, exchange, deny_status](Decision made) {
    exchange->respond_with([&service, config, deny_status, decision = std::move(made)] {
      Response response = decision.allowed() ? Response() : denial_to(decision, config->denial);
      add_limit_headers(response, decision, service.legacy_headers);
      return for_gateway(std::move(response), deny_status);
    });
  };
  try {
    const ClientRequest request = read_relayed(service, *exchange, is_first_try);
    const Attributes attributes = identify(request, *config);
    if (auto ban = find_ban(service.api, attributes, request.target, *config)) {
      answer(std::move(*ban));
      return;
    }
    detail::Checks checks =
        match_request(attributes, request.target, *config, service.api.amendments());
    if (const auto complaint = drop_unsettled(checks, request.via, false))
      throw Refusal(500, *complaint);
    service.api.acquire(std::move(checks), AcquireOptions().stop_token(exchange->hung_up()),
                        detail::ServerApi::Settles::no, std::move(answer));
  } catch (const UnknownKey& unknown) {
    const auto again = [&service, exchange] { answer_gateway(service, exchange, false); };
    if (!is_first_try || !unknown.retry(exchange, again))
      refuse_client(unknown, *exchange, deny_status);
  } catch (const Refusal& refusal) {
    refuse_client(refusal, *exchange, deny_status);
  }
}

}  // namespace

void add_auth_route(Router& router, const Service& service) {
  router.add("", "/v1/auth", Audience::gateways,
             [&](const ExchangePtr& exchange) { answer_gateway(service, exchange, true); });
}

}  // namespace sluice::server
