#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "server/http/http_server.h"
#include "server/http/message.h"
#include "server/identity/client_address.h"

namespace sluice::server {

struct GuardSettings {
  std::string token;
  std::string admin_token;
  /// Serve beyond loopback without a token.
  bool no_auth = false;
  /// Names, beside this machine's own, by which a server without a token may be called.
  std::vector<std::string> allowed_hosts;
  TrustedProxies trusted_proxies;
};

enum class Audience : std::uint8_t { anyone, clients, gateways, administrators };

/// Decides who may use a route.
class Guard {
 public:
  /// Throws ConfigError if the settings would expose the server by accident.
  Guard(GuardSettings settings, ListenAddress address);

  /// The refusal, if there is one.
  [[nodiscard]] std::optional<Response> check(const Exchange& exchange, Audience audience) const;

  /// Refuses what a browser sends for another site's page.
  [[nodiscard]] std::optional<Response> check_for_browser(const Head& head) const;

  [[nodiscard]] bool has_admin_routes() const;
  [[nodiscard]] bool is_administrator(const Exchange& exchange) const;

  [[nodiscard]] bool is_open() const { return settings_.token.empty(); }

  /// Whether a gateway at this address, with this token or an empty one, may ask.
  [[nodiscard]] bool admits_gateway(const detail::IpAddress& peer, std::string_view token) const;

 private:
  [[nodiscard]] bool is_own_name(std::string_view authority) const;
  [[nodiscard]] std::optional<Response> check_gateway(const Exchange& exchange) const;

  GuardSettings settings_;
  ListenAddress address_;
};

}  // namespace sluice::server
