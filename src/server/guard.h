#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "server/http/message.h"

namespace sluice::server {

struct GuardSettings {
  std::string token;
  std::string admin_token;
  /// Serve beyond loopback without a token.
  bool no_auth = false;
  /// Names, beside this machine's own, by which a server without a token may be called.
  std::vector<std::string> allowed_hosts;
};

enum class Audience : std::uint8_t { anyone, clients, administrators };

/// Decides who may use a route.
class Guard {
 public:
  /// Throws ConfigError if the settings would expose the server by accident.
  Guard(GuardSettings settings, bool on_loopback);

  /// The refusal, if there is one.
  [[nodiscard]] std::optional<Response> check(const Exchange& exchange, Audience audience) const;

 private:
  [[nodiscard]] bool is_own_name(std::string_view authority) const;
  [[nodiscard]] std::optional<Response> check_for_browser(const Exchange& exchange) const;

  GuardSettings settings_;
  bool on_loopback_;
};

}  // namespace sluice::server
