#include "server/proxy/proxy.h"

#include <algorithm>

#include "server/common/bans.h"
#include "server/common/denials.h"
#include "server/common/limit_headers.h"
#include "server/common/readings.h"
#include "server/identity/identify.h"
#include "server/identity/targets.h"
#include "server/log/log.h"
#include "server/proxy/headers.h"
#include "server/proxy/provider_errors.h"
#include "server/proxy/relay.h"
#include "sluice/error.h"
#include "support/access.h"

namespace sluice::server {
namespace {

/// Refuses what could reach beyond the upstream's base path, or have its key echoed.
void check_request_line(const Head& head) {
  if (equal_ignoring_case(head.method(), "CONNECT") || equal_ignoring_case(head.method(), "TRACE"))
    throw Refusal(405, "CONNECT and TRACE are not relayed");
  if (!head.target().starts_with('/'))
    throw Refusal(400, "the target must be a path; use the proxy's address as the base URL");
  std::string path = percent_decoded(head.target().substr(0, head.target().find('?')));
  std::ranges::replace(path, '\\', '/');
  for (std::string_view rest = path; !rest.empty();) {
    std::string_view segment = take_until(rest, '/');
    if (take_until(segment, ';') == "..") throw Refusal(400, "the path must not have a .. segment");
  }
}

bool is_repeatable(std::string_view method) {
  return method == "GET" || method == "HEAD" || method == "OPTIONS";
}

/// Gives the checks their costs, and has a chat stream report its usage.
void prepare_model_call(ProxiedCall& call, const ModelRequest& request, detail::Checks& checks) {
  call.estimate = estimate(call.api, request, checks, call.config->proxy);
  const Cost cost = call.estimate.as_cost();
  bool counts_tokens = false;
  for (detail::Check& check : checks) {
    const std::optional<detail::Amount> amount = cost.find(check.label.unit);
    counts_tokens = counts_tokens || amount;
    check.claim.cost = amount.value_or(check.claim.cost);
    call.claims.emplace_back(amount ? check.key : "", check.claim.cost);
  }
  call.unseen_input = request.unseen_input;
  call.added_usage = counts_tokens && call.config->proxy.ask_for_usage &&
                     call.api == ModelApi::chat && request.streams && !request.asks_for_usage;
  if (call.added_usage) ask_for_usage(call.request.body.bytes, request);
}

void warn_of_mixed_models(const Config& config) {
  if (!config.proxy.models || !config.compiled) return;
  for (const detail::CompiledRule& rule : config.compiled->rules()) {
    if (!rule.spec().adapt || attributes_of(rule.spec()).contains("model")) continue;
    log(LogLevel::warning,
        "this rule adapts for all models at once, so throttled calls to one model slow the others; "
        "if the provider has a limit for each model, add model to the key",
        {{"rule", rule.spec().name}});
  }
}

/// Nothing unless one of the checks adapts.
std::optional<LoneRefusals::Caller> adapting_caller(const detail::Checks& checks, const Head& head,
                                                    const Attributes& attributes) {
  std::string counters;
  std::string members;
  for (const detail::Check& check : checks) {
    if (!check.claim.adapts()) continue;
    counters += check.key;
    if (const auto& member = check.claim.sharing->fair) members += member->name;
  }
  if (counters.empty()) return std::nullopt;
  const std::hash<std::string> hash;
  const auto keys = presented_keys(head);
  const std::string client = keys.empty() ? std::string(attributes.find("ip").value_or(""))
                                          : fmt::to_string(fmt::join(keys, "\n"));
  return {{.counters = hash(counters), .client = hash(members.empty() ? client : members)}};
}

/// A slot, or tokens that a running call may not use, can come back long before their time is up.
void shorten_waits(Decision& decision, const OpenEstimates::Claims& claims,
                   const OpenEstimates& estimates) {
  auto& data = detail::Access::data(decision);
  std::chrono::microseconds longest{0};
  for (std::size_t i = 0; i < data.limits.size(); ++i) {
    auto& limit = detail::Access::data(data.limits[i]);
    const bool reserved = claims.size() == data.limits.size() &&
                          estimates.held_on(claims[i].first) > 0 &&
                          estimates.held_on(claims[i].first) >= claims[i].second - limit.remaining;
    if ((limit.window.count() == 0 || reserved) && !limit.paused)
      limit.retry_after =
          std::min<std::chrono::microseconds>(limit.retry_after, std::chrono::seconds(1));
    if (!limit.shadow) longest = std::max(longest, limit.retry_after);
  }
  if (decision.retryable() && longest.count() > 0) data.retry_after = longest;
}

}  // namespace

Proxy::Proxy(const Service& service, Monitor& monitor, const UpstreamSettings& upstream,
             const GuardSettings& access, const ListenAddress& address)
    : service_(service),
      monitor_(monitor),
      upstream_(upstream),
      guard_({.no_auth = true, .allowed_hosts = access.allowed_hosts}, address),
      may_be_open_(address.loopback || access.no_auth) {
  check_exposure(*service.config.get());
}

void Proxy::check_exposure(const Config& config) const {
  warn_of_mixed_models(config);
  if (upstream_.key.empty() || config.requires_credential || may_be_open_) return;
  throw ConfigError("--upstream-key",
                    "anyone who reaches --proxy-listen could use --upstream-key: add api_keys or "
                    "jwt to the rules, or pass --no-auth if the network is trusted");
}

Response Proxy::word(const Refusal& refusal, const Head& request) const {
  return (service_.config.get()->proxy.models ? as_provider_error : as_problem)(refusal, request);
}

Attributes Proxy::identify_caller(const Exchange& exchange, const Config& config) const {
  const Head& head = exchange.head();
  check_request_line(head);
  if (!upstream_.key.empty() && !config.requires_credential && guard_.check_for_browser(head)) {
    throw Refusal(
        403,
        "requests from other sites' pages, or for a Host that is not in --allow-host, are refused");
  }
  Attributes attributes =
      identify({.via = "proxy",
                .method = head.method(),
                .host = head.find("Host").value_or(""),
                .target = head.target(),
                .address = client_address(exchange.peer(), head, service_.trusted_proxies),
                .head = head},
               config);
  const bool wants_key = !config.api_keys && config.attributes_used.contains("api_key");
  if (const auto key = wants_key ? presented_key(head, config) : std::nullopt)
    attributes.set("api_key", *key);
  return attributes;
}

ModelApi Proxy::api_of(const Head& head, const Config& config) const {
  if (!config.proxy.models) return ModelApi::none;
  return model_api_of(head.method(), normal_path(upstream_.base_path + std::string(head.target())));
}

Response Proxy::denial(const Decision& decision, const Head& head, const Config& config) const {
  if (config.proxy.models && (api_of(head, config) != ModelApi::none || !config.denial.body))
    return provider_denial(decision, head, service_.legacy_headers);
  Response response = denial_to(decision, config.denial);
  add_limit_headers(response, decision, service_.legacy_headers);
  return response;
}

std::optional<Response> Proxy::denial_if_banned(const Attributes& attributes, const Head& head,
                                                const Config& config) const {
  if (!service_.api.has_bans()) return std::nullopt;
  std::optional<Decision> ban = find_ban(service_.api, attributes, head.target(), config);
  // A ban may name a key although no rule does. A second key beside it must not hide it.
  if (!config.api_keys) {
    Attributes with_key = attributes;
    for (const std::string_view key : presented_keys(head)) {
      if (!ban) ban = find_ban(service_.api, with_key.set("api_key", key), head.target(), config);
    }
  }
  return ban ? std::optional(denial(*ban, head, config)) : std::nullopt;
}

std::optional<Response> Proxy::screen(const Exchange& exchange) const {
  const ConfigPtr config = service_.config.get();
  auto answer = denial_if_banned(identify_caller(exchange, *config), exchange.head(), *config);
  if (answer) answer->owner = config;
  return answer;
}

void Proxy::handle(const ExchangePtr& exchange) const {
  const ConfigPtr config = service_.config.get();
  const Head& head = exchange->head();
  Attributes attributes = identify_caller(*exchange, *config);
  ProxiedCall call{.exchange = exchange,
                   .config = config,
                   .request = {.body = exchange->take_body(),
                               .repeatable = is_repeatable(head.method()),
                               .bodiless_reply = head.method() == "HEAD"}};
  call.api = api_of(head, *config);
  std::optional<ModelRequest> model;
  if (call.api != ModelApi::none) {
    if (!equal_ignoring_case(head.find("Content-Encoding").value_or("identity"), "identity"))
      throw Refusal(415, "the body must not be compressed");
    model = read_model_request(call.request.body.bytes, config->proxy);
  }
  // Never absent, so that leaving it out dodges no rule.
  if (model || (config->proxy.models && !attributes.find("model")))
    attributes.set("model", model ? model->model : "");
  if (const auto banned = denial_if_banned(attributes, head, *config)) {
    exchange->respond(*banned);
    return;
  }

  detail::Checks checks =
      match_request(attributes, head.target(), *config, service_.api.amendments());
  if (model) {
    prepare_model_call(call, *model, checks);
  } else {
    // A spent token budget must not stop a client from listing the models.
    const auto others = std::ranges::remove_if(
        checks, [](const detail::Check& check) { return check.label.unit != detail::kRequests; });
    checks.erase(others.begin(), others.end());
  }
  call.adapts = adapting_caller(checks, head, attributes);
  if (call.adapts) adapt_by_account(checks, head, *config);
  call.request.head = upstream_head(*exchange, upstream_, *config, model.has_value(),
                                    call.request.body.bytes.size());

  service_.api.acquire(
      std::move(checks),
      AcquireOptions().max_wait(config->proxy.max_wait).stop_token(exchange->hung_up()),
      detail::ServerApi::Settles::yes,
      [this, exchange, waiting = std::make_shared<ProxiedCall>(std::move(call))](Decision made) {
        exchange->run([this, waiting, decision = std::move(made)]() mutable {
          act_on(std::move(decision), std::move(*waiting));
        });
      });
}

// A client that brings its own key for the upstream is throttled on its own account, and that must
// not lower the limit for those who use another.
void Proxy::adapt_by_account(detail::Checks& checks, const Head& head, const Config& config) const {
  if (!upstream_.key.empty() || config.requires_credential) return;
  const auto keys = presented_keys(head);
  if (keys.empty()) return;
  const std::string account = detail::member_name("api_key", fmt::to_string(fmt::join(keys, "\n")));
  for (detail::Check& check : checks) {
    if (!check.claim.adapts() ||
        std::ranges::count(config.compiled->find(check.label.name)->spec().key, "api_key") > 0)
      continue;
    check.claim.change(&detail::Sharing::adapt,
                       [&](detail::Adapting& adapt) { adapt.account = account; });
  }
}

void Proxy::act_on(Decision decision, ProxiedCall call) const {
  if (!decision.allowed()) {
    if (decision.reason() != Reason::blocked) shorten_waits(decision, call.claims, estimates_);
    call.exchange->respond(denial(decision, call.exchange->head(), *call.config));
    return;
  }
  Response response;
  add_limit_headers(response, decision, service_.legacy_headers);
  call.limit_headers = std::move(response.headers);
  call.ticket = std::move(decision.ticket());
  call.open_estimate = estimates_.hold(std::move(call.claims));
  relay(upstream_, monitor_, refusals_, std::move(call));
}

}  // namespace sluice::server
