#include "server/identity/client_address.h"

#include <fmt/format.h>

#include <algorithm>

#include "server/forms/addresses.h"

namespace sluice::server {
namespace {

constexpr std::string_view kForwardedFor = "X-Forwarded-For";

/// The part of one entry of this header that is the address.
std::string_view address_in(std::string_view entry, std::string_view header) {
  // This one always has a port, and no brackets around IPv6.
  if (equal_ignoring_case(header, "CloudFront-Viewer-Address") && !entry.starts_with('['))
    return entry.substr(0, entry.rfind(':'));
  if (!equal_ignoring_case(header, "Forwarded")) return entry;
  while (!entry.empty()) {
    std::string_view value = take_until(entry, ';');
    if (!equal_ignoring_case(trimmed(take_until(value, '=')), "for")) continue;
    return value.starts_with('"') ? value.substr(1, value.size() - 2) : value;
  }
  return "";
}

ClientAddress follow(const detail::IpAddress& peer, const Head& head, std::string_view header,
                     const TrustedProxies& proxies) {
  ClientAddress client{.address = peer};
  const auto lines = head.all(header);
  for (std::size_t i = lines.size(); i > 0; --i) {
    for (std::string_view rest = lines[i - 1]; !rest.empty();) {
      if (!proxies.contains(client.address)) return client;
      const std::size_t comma = rest.rfind(',');
      const std::string_view entry = trimmed(rest.substr(comma + 1));
      rest = rest.substr(0, comma == std::string_view::npos ? 0 : comma);
      if (entry.empty()) continue;
      const std::optional<detail::IpAddress> hop = parse_hop(address_in(entry, header));
      // What lies beyond a hop that cannot be read is anyone's claim.
      if (!hop) {
        client.fault = fmt::format("{} has {}", header, detail::in_quotes(entry));
        return client;
      }
      client.address = *hop;
    }
  }
  return client;
}

}  // namespace

bool TrustedProxies::contains(const detail::IpAddress& address) const {
  return std::ranges::any_of(
      networks, [&](const detail::Network& network) { return network.contains(address); });
}

ClientAddress client_address(const detail::IpAddress& peer, const Head& head,
                             const TrustedProxies& proxies) {
  if (proxies.header.empty() || head.find(proxies.header).value_or("").empty())
    return follow(peer, head, kForwardedFor, proxies);
  ClientAddress stated = follow(peer, head, proxies.header, proxies);
  if (stated.fault) stated.address = follow(peer, head, kForwardedFor, proxies).address;
  return stated;
}

}  // namespace sluice::server
