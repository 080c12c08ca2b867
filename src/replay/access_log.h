#pragma once

#include <optional>
#include <string_view>

namespace sluice::replay {

/// A line of an access log in plain text. What it lacks is empty.
struct AccessLine {
  std::string_view host;
  /// May be a list, as in X-Forwarded-For.
  std::string_view address;
  std::string_view user;
  std::string_view time;
  std::string_view method;
  std::string_view target;
  std::string_view status;
  std::string_view referer;
  std::string_view user_agent;
  std::string_view forwarded_for;
  std::string_view request_id;
  /// It records a connection without a request.
  bool is_connection = false;
};

/// The common or combined format of nginx, Apache and Traefik. Without `whole`, it stops after the
/// time, which is all that most rules need.
std::optional<AccessLine> read_access_line(std::string_view line, bool whole);
/// The default format of Envoy, or of Istio.
std::optional<AccessLine> read_envoy_line(std::string_view line);
/// The format of AWS's Application Load Balancer.
std::optional<AccessLine> read_alb_line(std::string_view line);

}  // namespace sluice::replay
