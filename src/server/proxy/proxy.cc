#include "server/proxy/proxy.h"

#include <fmt/format.h>

#include <algorithm>

#include "server/common/bans.h"
#include "server/forms/targets.h"
#include "server/identity/identify.h"
#include "server/jwt/tokens.h"
#include "server/log/incidents.h"
#include "server/log/log.h"
#include "server/proxy/destinations.h"
#include "server/proxy/provider_errors.h"
#include "server/proxy/read_call.h"
#include "server/proxy/request_line.h"
#include "sluice/error.h"
#include "support/text.h"

namespace sluice::server {
namespace {

/// Google also takes a key as ?key=. If the request has one, this is its head with that key in a
/// header, where all that concerns credentials looks for it.
std::optional<Head> with_query_key(const Head& head) {
  const std::vector<std::string> keys = query_values(head.target(), "key");
  if (keys.empty() || provider_of(head) != Provider::google) return std::nullopt;
  Head fuller = head;
  for (const std::string& key : keys) fuller.add(kGoogleKeyHeader, key);
  return fuller;
}

/// Has a chat stream report its usage, if anything would use that.
void ask_for_usage_if_needed(ProxiedCall& call, bool is_logged) {
  call.added_usage =
      call.route && call.route->endpoint.usage_on_request && call.config->proxy.ask_for_usage &&
      call.request.streams && !call.request.asks_for_usage &&
      (is_logged || std::ranges::any_of(call.destinations, &Destination::has_budget));
  if (call.added_usage) ask_for_usage(call.body->bytes, call.request);
}

}  // namespace

Proxy::Proxy(const Service& service, Monitor& monitor, UsageLog* usage_log,
             const ProxySettings& settings, const GuardSettings& access,
             const ListenAddress& address)
    : service_(service),
      settings_(settings),
      sole_upstream_(upstream_of_flags(settings)),
      dispatcher_{.service = service,
                  .monitor = monitor,
                  .usage_log = usage_log,
                  .links = {.tls = tls_for_client(settings.upstream_ca),
                            .timeout = settings.upstream_timeout,
                            .idle_connections = settings.idle_connections}},
      guard_({.no_auth = true, .allowed_hosts = access.allowed_hosts}, address),
      may_be_open_(address.loopback || access.no_auth),
      port_(address.port) {
  check_config(*service.config.get());
}

void Proxy::check_config(const Config& config) const {
  check_upstream_flags(settings_, config.upstreams);
  if (holds_a_key(config) && !config.requires_credential && !may_be_open_) {
    throw ConfigError(
        "--upstream-key",
        fmt::format("anyone who reaches --proxy-listen could use {}: add api_keys or jwt to the "
                    "rules, or pass --no-auth if the network is trusted",
                    settings_.upstream.empty() ? "the upstreams' keys" : "--upstream-key"));
  }
  for (const std::string& warning : config.proxy_warnings) log(LogLevel::warning, warning);
}

void Proxy::reload_key() { sole_upstream_.replace(upstream_of_flags(settings_)); }

std::vector<UpstreamPtr> Proxy::upstreams_of(const Config& config) const {
  if (settings_.upstream.empty()) return config.upstreams.entries;
  return {sole_upstream_.get()};
}

bool Proxy::holds_a_key(const Config& config) const {
  return !settings_.upstream_key.empty() || !settings_.upstream_key_file.empty() ||
         !config.upstreams.key_files.empty();
}

Response Proxy::word(const Refusal& refusal, const Head& request) const {
  if (refusal.status == 401) report(Incident::bad_credential_at_proxy, refusal.what());
  return (service_.config.get()->proxy.models ? as_provider_error : as_problem)(refusal, request);
}

Attributes Proxy::identify_caller(const Exchange& exchange, const Config& config,
                                  bool reports_faults) const {
  check_request_line(exchange.head(), port_);
  const std::optional<Head> fuller = with_query_key(exchange.head());
  const Head& head = fuller ? *fuller : exchange.head();
  if (holds_a_key(config) && !config.requires_credential && guard_.check_for_browser(head)) {
    throw Refusal(
        403,
        "requests from other sites' pages, or for a Host that is not in --allow-host, are refused");
  }
  const ClientAddress client = client_address(exchange.peer(), head, service_.trusted_proxies);
  if (client.fault && reports_faults) report(Incident::unreadable_address, *client.fault);
  Attributes attributes = identify({.via = "proxy",
                                    .method = head.method(),
                                    .host = head.find("Host").value_or(""),
                                    .target = head.target(),
                                    .address = client.address,
                                    .head = head},
                                   config);
  const bool wants_key = !config.api_keys && config.attributes_used.contains("api_key");
  if (const auto key = wants_key ? presented_key(head, config) : std::nullopt)
    attributes.set("api_key", *key);
  return attributes;
}

std::optional<Decision> Proxy::ban_on(const Attributes& attributes, const Head& head,
                                      const Config& config) const {
  if (!service_.api.has_bans()) return std::nullopt;
  std::optional<Decision> ban = find_ban(service_.api, attributes, head.target(), config);
  if (config.api_keys) return ban;
  // A ban may name a key although no rule does. A second key beside it must not hide it.
  const std::optional<Head> fuller = with_query_key(head);
  Attributes with_key = attributes;
  for (const std::string_view key : presented_keys(fuller ? *fuller : head)) {
    if (!ban) ban = find_ban(service_.api, with_key.set("api_key", key), head.target(), config);
  }
  return ban;
}

std::optional<Response> Proxy::screen(const Exchange& exchange) const {
  const ConfigPtr config = service_.config.get();
  const Head& head = exchange.head();
  std::optional<Decision> ban;
  try {
    ban = ban_on(identify_caller(exchange, *config, false), head, *config);
  } catch (const UnknownKey& unknown) {
    // The key may be there by the time that the body is.
    if (!unknown.keys->refresh(FetchedKeys::Clock::now(), [] {})) throw;
  }
  if (!ban) return std::nullopt;
  Response answer = dispatcher_.denial(*ban, head, *config, route_of(head, upstreams_of(*config)));
  answer.owner = config;
  return answer;
}

void Proxy::handle(const ExchangePtr& exchange) const {
  try {
    admit(exchange, true);
  } catch (const UnknownKey& unknown) {
    const auto again = [this, exchange] {
      try {
        admit(exchange, false);
      } catch (const Refusal& refusal) {
        exchange->respond(worded(std::bind_front(&Proxy::word, this), refusal, exchange->head()));
      }
    };
    if (!unknown.retry(exchange, again)) throw;
  }
}

void Proxy::admit(const ExchangePtr& exchange, bool is_first_try) const {
  const ConfigPtr config = service_.config.get();
  const Head& head = exchange->head();
  const std::vector<UpstreamPtr> upstreams = upstreams_of(*config);
  ProxiedCall call{.exchange = exchange,
                   .config = config,
                   .attributes = identify_caller(*exchange, *config, is_first_try),
                   .body = std::make_shared<HeldBody>(exchange->take_body())};
  const bool is_logged = dispatcher_.usage_log != nullptr;
  if (config->proxy.models) {
    call.provider = provider_of(head);
    call.route = route_of(head, upstreams);
    // Never absent, so that leaving it out dodges no rule.
    if (!call.attributes.find("model")) call.attributes.set("model", "");
  }
  const bool is_watched =
      config->has_budgets || config->depends_on_model || is_logged || service_.api.has_bans();
  // An ordinary service's bodies are not read unless something could depend on them.
  if (call.route && !call.route->is_surely_a_model() && !is_watched) call.route.reset();
  if (call.route) read_call(call, settings_.max_body_bytes);
  if (const std::optional<Decision> ban = plan(call, upstreams)) {
    exchange->respond(dispatcher_.denial(*ban, head, *config, call.route));
    return;
  }
  ask_for_usage_if_needed(call, is_logged);
  dispatcher_.dispatch(std::move(call));
}

std::optional<Decision> Proxy::plan(ProxiedCall& call,
                                    std::span<const UpstreamPtr> upstreams) const {
  const Head& head = call.exchange->head();
  std::optional<Decision> ban = ban_on(call.attributes, head, *call.config);
  if (ban) return ban;
  std::optional<Refusal> refusal;
  std::optional<Attributes> banned;
  for (const UpstreamPtr& upstream : upstreams) {
    const Attributes attributes = attributes_at(call, *upstream);
    // The choice goes by the model that the client asked for, though the upstream's URL may fix
    // one.
    const bool named = !call.attributes.find("model").value_or("").empty();
    if (upstream->when && !upstream->when->compiled.hold_for(named ? call.attributes : attributes))
      continue;
    // A ban that names an upstream takes only that one out of use.
    if (service_.api.has_bans() && service_.api.deny_if_banned(attributes, detail::Intent::peek)) {
      banned = attributes;
      continue;
    }
    try {
      call.destinations.push_back(
          plan_destination(call, upstream, attributes, service_.api.amendments()));
    } catch (const Refusal& cause) {
      if (!refusal) refusal = cause;
    }
  }
  if (!call.destinations.empty()) return std::nullopt;
  if (banned) ban = service_.api.deny_if_banned(*banned);
  if (ban) return ban;
  if (refusal) throw Refusal(*refusal);
  const std::string_view model = call.attributes.find("model").value_or("");
  throw Refusal(404, model.empty() ? "no upstream takes this request"
                                   : "no upstream takes this request for the model " +
                                         detail::in_quotes(model));
}

}  // namespace sluice::server
