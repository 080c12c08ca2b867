#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace sluice::server {

/// What goes wrong before a request reaches the limiter, so that no decision shows it.
enum class Incident : std::uint8_t {
  bad_credential_at_hook,
  bad_credential_at_proxy,
  /// Sluice's own token, on any port.
  bad_token,
  refused_host,
  unreadable_address,
  /// The rules cannot be applied to an end client's request, so it is turned away.
  unusable_request,
  failed_key_fetch,
};
inline constexpr std::size_t kIncidentKinds =
    static_cast<std::size_t>(Incident::failed_key_fetch) + 1;

/// Counts it, and logs at most one of its kind each second. Thread-safe.
void report(Incident incident, std::string_view cause);

std::uint64_t count_of(Incident incident);

}  // namespace sluice::server
