#pragma once

#include <optional>
#include <string>
#include <vector>

#include "rules/network.h"
#include "server/http/head.h"

namespace sluice::server {

/// Whose word is taken for a client's address.
struct TrustedProxies {
  std::vector<detail::Network> networks;
  /// Where they state it. If this is empty or the header is absent, that is X-Forwarded-For.
  std::string header;

  [[nodiscard]] bool contains(const detail::IpAddress& address) const;
};

struct ClientAddress {
  detail::IpAddress address{};
  /// Names the entry that could not be read, if that left `address` at a proxy's.
  std::optional<std::string> fault;
};

/// The nearest address that is not a trusted proxy's, reading the header from the right.
ClientAddress client_address(const detail::IpAddress& peer, const Head& head,
                             const TrustedProxies& proxies);

}  // namespace sluice::server
