#include "server/routes/admin_routes.h"

#include <absl/strings/numbers.h>
#include <fmt/format.h>

#include "server/forms/addresses.h"
#include "server/forms/targets.h"
#include "server/identity/stated.h"
#include "server/log/log.h"
#include "server/routes/call_replies.h"
#include "wire/changes.h"

namespace sluice::server {
namespace {

/// Refuses a parameter that is unknown or given twice.
void check_query(std::string_view target, std::initializer_list<std::string_view> known) {
  const std::vector<std::string> names = query_names(target);
  for (const std::string& name : names) {
    if (std::ranges::count(known, name) == 0) {
      throw wire::BadRequest(
          name, fmt::format(
                    "unknown parameter {}; {}", detail::in_quotes(name),
                    std::empty(known) ? "this route takes none" : detail::suggestion(name, known)));
    }
    if (std::ranges::count(names, name) > 1)
      throw wire::BadRequest(name, name + " is given more than once");
  }
}

std::optional<std::string> parameter(std::string_view target, std::string_view name) {
  const std::vector<std::string> values = query_values(target, name);
  return values.empty() ? std::nullopt : std::optional(values.front());
}

double read_above(const std::string& text) {
  // A key can use more than its limit, but whoever writes 80 means 0.8.
  constexpr double kMostAbove = 10;
  double above = 0;
  if (absl::SimpleAtod(text, &above) && above >= 0 && above <= kMostAbove) return above;
  throw wire::BadRequest("above",
                         "above must be a fraction of the limit from 0 to 10; for 80%, write 0.8");
}

Response change_overrides(const Service& service, std::string_view body) {
  const ConfigPtr config = service.config.get();
  return reply_to(service.limiter.set_overrides(wire::read_overrides(
      body, [&](Attributes& attributes) { digest_secrets(attributes, *config); })));
}

/// A ban compares whole values, so one on any other network would cover nobody.
void refuse_network(const Ban& ban, const Config& config) {
  const std::string_view ip = ban.attributes().find("ip").value_or("");
  if (ban.lifetime() == std::chrono::milliseconds(0) || ip.find('/') == std::string_view::npos ||
      !detail::Network::parse(ip) || parse_group(ip, config.ipv6_prefix))
    return;
  throw wire::BadRequest(
      "attributes.ip",
      fmt::format("attributes.ip must be one address, or an IPv6 network of {} bits; "
                  "deny another network with a rule that has a cidr condition",
                  config.ipv6_prefix));
}

Response change_bans(const Service& service, std::string_view body) {
  const ConfigPtr config = service.config.get();
  return reply_to(service.limiter.set_bans(wire::read_bans(
      body, [&](Attributes& attributes) { spell_as_usual(attributes, *config); },
      [&](const Ban& ban) { refuse_network(ban, *config); })));
}

Response grant_credit(const Service& service, std::string_view body) {
  wire::CreditRequest request = wire::read_credit(body);
  const ConfigPtr config = service.config.get();
  digest_secrets(request.attributes, *config);
  spell_as_via_says(request.attributes, *config);
  const CallStatus status =
      service.limiter.credit(request.rule, request.attributes, request.amount, request.id);
  Response response = reply_to(status);
  if (status.ok() && status.changed() == 0) response.add_header("Idempotent-Replayed", "true");
  return response;
}

Response list_overrides(const Service& service, std::string_view target) {
  check_query(target, {"cursor"});
  return reply_to(service.limiter.overrides(parameter(target, "cursor").value_or("")));
}

Response list_bans(const Service& service, std::string_view target) {
  check_query(target, {"cursor"});
  return reply_to(service.limiter.bans(parameter(target, "cursor").value_or("")));
}

Response list_usage(const Service& service, std::string_view target) {
  check_query(target, {"rule", "above", "cursor"});
  const std::optional<std::string> rule = parameter(target, "rule");
  if (!rule) throw wire::BadRequest("rule", "rule is missing");
  return reply_to(service.limiter.usage(*rule, read_above(parameter(target, "above").value_or("0")),
                                        parameter(target, "cursor").value_or("")));
}

template <typename Attempt>
Response or_problem(Attempt attempt) {
  try {
    return attempt();
  } catch (const wire::BadRequest& error) {
    return problem(400, error.what(), error.field());
  } catch (const std::exception& error) {
    log(LogLevel::error, "a request failed", {{"cause", error.what()}});
    return problem(500, "the request could not be handled");
  }
}

}  // namespace

void AdminRoutes::add_to(Router& router) {
  constexpr Audience kAdmins = Audience::administrators;
  router.add("POST", "/v1/override", kAdmins, changing(change_overrides), wire::kMaxListBodyBytes);
  router.add("POST", "/v1/block", kAdmins, changing(change_bans), wire::kMaxListBodyBytes);
  router.add("POST", "/v1/credit", kAdmins, changing(grant_credit));
  router.add("GET", "/v1/overrides", kAdmins, listing(list_overrides));
  router.add("GET", "/v1/blocks", kAdmins, listing(list_bans));
  router.add("GET", "/v1/usage", kAdmins, listing(list_usage));
}

Handler AdminRoutes::changing(Work work) {
  return [this, work](const ExchangePtr& exchange) {
    check_query(exchange->head().target(), {});
    Lane& lane = exchange->body().size() > wire::kMaxBodyBytes ? imports_ : changes_;
    submit(lane, exchange, work, exchange->take_body());
  };
}

Handler AdminRoutes::listing(Work work) {
  return [this, work](const ExchangePtr& exchange) {
    submit(listings_, exchange, work, {.bytes = std::string(exchange->head().target())});
  };
}

void AdminRoutes::submit(Lane& lane, const ExchangePtr& exchange, Work work, HeldBody input) {
  auto task = [this, &lane, exchange, work, input = std::move(input)] {
    const PatientLogging patience(lane.log_share);
    exchange->respond_with([response = or_problem([&] {
                              return work(service_, input.bytes);
                            })]() mutable { return std::move(response); });
  };
  if (!lane.workers.submit(std::move(task)))
    exchange->respond(unavailable("too many administrative requests are waiting"));
}

}  // namespace sluice::server
