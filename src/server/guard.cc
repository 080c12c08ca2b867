#include "server/guard.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include <algorithm>

#include "sluice/error.h"
#include "support/crypto.h"

namespace sluice::server {
namespace {

bool carries(const Exchange& exchange, const std::string& token) {
  constexpr std::string_view kScheme = "bearer ";
  const std::string given(exchange.header("Authorization").value_or(""));
  if (token.empty() || !absl::StartsWithIgnoreCase(given, kScheme.data())) return false;
  const std::size_t start = std::min(given.size(), given.find_first_not_of(' ', kScheme.size()));
  return detail::same_secret(std::string_view(given).substr(start), token);
}

Response unauthorized(std::string_view detail) {
  return std::move(problem(401, detail, "Authorization").add_header("WWW-Authenticate", "Bearer"));
}

}  // namespace

Guard::Guard(GuardSettings settings, bool on_loopback)
    : settings_(std::move(settings)), on_loopback_(on_loopback) {
  if (!on_loopback && settings_.token.empty() && !settings_.no_auth) {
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
  for (std::string& host : settings_.allowed_hosts) absl::AsciiStrToLower(&host);
}

// A page on the web can point its own name at this machine, but it cannot own any of these.
bool Guard::is_own_name(std::string_view authority) const {
  const std::string_view host = authority.substr(0, authority.find(':'));
  if (host.starts_with('[') || host.find('.') == std::string_view::npos ||
      host.find_first_not_of("0123456789.") == std::string_view::npos) {
    return true;
  }
  const std::string name = absl::AsciiStrToLower(std::string(host));
  return name.ends_with(".localhost") || std::ranges::count(settings_.allowed_hosts, name) > 0;
}

std::optional<Response> Guard::check_for_browser(const Exchange& exchange) const {
  const std::string_view host = exchange.header("Host").value_or("");
  const std::optional<std::string_view> origin = exchange.header("Origin");
  const std::string_view site = exchange.header("Sec-Fetch-Site").value_or("none");
  const bool foreign = origin && *origin != "http://" + std::string(host) &&
                       *origin != "https://" + std::string(host);
  if (foreign || (site != "none" && site != "same-origin")) {
    return problem(403, "requests from other sites' pages are refused", "Origin");
  }
  if (settings_.token.empty() && (origin || on_loopback_) && !is_own_name(host)) {
    return problem(403, "Host is not a name of this server; add it with --allow-host", "Host");
  }
  return std::nullopt;
}

std::optional<Response> Guard::check(const Exchange& exchange, Audience audience) const {
  if (audience == Audience::anyone) return std::nullopt;
  if (auto refusal = check_for_browser(exchange)) return refusal;
  if (audience == Audience::clients) {
    if (settings_.token.empty() || carries(exchange, settings_.token) ||
        carries(exchange, settings_.admin_token)) {
      return std::nullopt;
    }
    return unauthorized("send the token as Authorization: Bearer TOKEN");
  }
  if (settings_.admin_token.empty()) {
    if (on_loopback_ && settings_.token.empty()) return std::nullopt;
    return problem(403,
                   "administrative routes are off: set SLUICE_ADMIN_TOKEN or --admin-token-file");
  }
  if (carries(exchange, settings_.admin_token)) return std::nullopt;
  constexpr std::string_view kNeeded = "this route needs the admin token";
  return carries(exchange, settings_.token) ? problem(403, kNeeded, "Authorization")
                                            : unauthorized(kNeeded);
}

}  // namespace sluice::server
