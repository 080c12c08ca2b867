#include "server/common/guard.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <fmt/format.h>

#include <algorithm>

#include "server/forms/targets.h"
#include "server/log/incidents.h"
#include "sluice/error.h"
#include "support/crypto.h"

namespace sluice::server {
namespace {

bool carries(const Exchange& exchange, const std::string& token) {
  const std::string_view given = exchange.head().find("Authorization").value_or("");
  const std::string_view secret = without_bearer(given);
  return !token.empty() && secret != given && detail::same_secret(secret, token);
}

Response unauthorized(std::string_view detail) {
  report(Incident::bad_token, detail);
  return std::move(problem(401, detail, "Authorization").add_header("WWW-Authenticate", "Bearer"));
}

}  // namespace

Guard::Guard(GuardSettings settings, ListenAddress address)
    : settings_(std::move(settings)), address_(std::move(address)) {
  if (!address_.loopback && settings_.token.empty() && !settings_.no_auth) {
    throw ConfigError("token",
                      "listening beyond loopback needs a bearer token: set SLUICE_TOKEN or "
                      "--token-file, or pass --no-auth if the network is trusted");
  }
  if (!settings_.token.empty() && settings_.no_auth) {
    throw ConfigError("token", "--no-auth contradicts the token that is set; remove one");
  }
  if (!settings_.token.empty() && settings_.token == settings_.admin_token) {
    throw ConfigError("admin-token", "the admin token must differ from the clients' token");
  }
  for (std::string& host : settings_.allowed_hosts) host = normal_host(host);
}

// A page on the web can point its own name at this machine, but it cannot own any of these.
bool Guard::is_own_name(std::string_view authority) const {
  const std::string_view host = authority.substr(0, authority.find(':'));
  if (host.starts_with('[') || host.find('.') == std::string_view::npos ||
      std::ranges::all_of(host,
                          [](unsigned char c) { return c == '.' || absl::ascii_isdigit(c); })) {
    return true;
  }
  const std::string name = normal_host(host);
  return name.ends_with(".localhost") || std::ranges::count(settings_.allowed_hosts, name) > 0;
}

std::optional<Response> Guard::check_for_browser(const Head& head) const {
  const std::string_view host = head.find("Host").value_or("");
  const std::optional<std::string_view> origin = head.find("Origin");
  const std::string_view site = head.find("Sec-Fetch-Site").value_or("none");
  const bool foreign = origin && *origin != "http://" + std::string(host) &&
                       *origin != "https://" + std::string(host);
  if (foreign || (site != "none" && site != "same-origin")) {
    return problem(403, "requests from other sites' pages are refused", "Origin");
  }
  if (settings_.token.empty() && (origin || address_.loopback) && !is_own_name(host)) {
    const std::string cause =
        fmt::format("Host is not a name of this server; add {} with --allow-host",
                    detail::in_quotes(host.substr(0, host.find(':'))));
    report(Incident::refused_host, cause);
    return problem(403, cause, "Host");
  }
  return std::nullopt;
}

bool Guard::admits_gateway(const detail::IpAddress& peer, std::string_view token) const {
  return settings_.token.empty() || settings_.trusted_proxies.contains(peer) ||
         detail::same_secret(token, settings_.token);
}

// A gateway passes on its client's Origin, Host and Authorization, so those prove little here.
std::optional<Response> Guard::check_gateway(const Exchange& exchange) const {
  const Head& head = exchange.head();
  if (!admits_gateway(exchange.peer(), head.find("Sluice-Token").value_or("")) &&
      !carries(exchange, settings_.token)) {
    return unauthorized("send the token as Sluice-Token, or list the gateway in --trusted-proxy");
  }
  // A page cannot add these headers to a request for another site, but it can point its own name
  // at this port.
  const bool relayed =
      head.find("X-Forwarded-Uri") || head.find("X-Original-URI") || head.find("X-Forwarded-For");
  if (relayed && settings_.trusted_proxies.contains(exchange.peer())) return std::nullopt;
  const bool direct = head.find("Host").value_or("").ends_with(":" + std::to_string(address_.port));
  const bool from_browser = head.find("Origin") || head.find("Sec-Fetch-Site");
  if (relayed && direct && address_.loopback && settings_.token.empty() &&
      !is_own_name(*head.find("Host")))
    return check_for_browser(head);
  return !relayed && (direct || from_browser) ? check_for_browser(head) : std::nullopt;
}

bool Guard::has_admin_routes() const {
  return !settings_.admin_token.empty() || (address_.loopback && is_open());
}

bool Guard::is_administrator(const Exchange& exchange) const {
  return settings_.admin_token.empty() ? has_admin_routes()
                                       : carries(exchange, settings_.admin_token);
}

std::optional<Response> Guard::check(const Exchange& exchange, Audience audience) const {
  if (audience == Audience::anyone) return std::nullopt;
  if (audience == Audience::gateways) return check_gateway(exchange);
  if (auto refusal = check_for_browser(exchange.head())) return refusal;
  if (audience == Audience::clients) {
    if (settings_.token.empty() || carries(exchange, settings_.token) ||
        carries(exchange, settings_.admin_token)) {
      return std::nullopt;
    }
    return unauthorized("send the token as Authorization: Bearer TOKEN");
  }
  if (is_administrator(exchange)) return std::nullopt;
  if (!has_admin_routes()) {
    return problem(403,
                   "administrative routes are off: set SLUICE_ADMIN_TOKEN or --admin-token-file");
  }
  constexpr std::string_view kNeeded = "this route needs the admin token";
  return carries(exchange, settings_.token) ? problem(403, kNeeded, "Authorization")
                                            : unauthorized(kNeeded);
}

}  // namespace sluice::server
