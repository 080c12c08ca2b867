#pragma once

#include "rules/network.h"
#include "server/http/head.h"
#include "sluice/request.h"

namespace sluice::server {

using TrustedProxies = std::vector<detail::Network>;

bool is_trusted(const TrustedProxies& proxies, const detail::IpAddress& address);

/// Also takes a port, brackets and a zone, as some proxies write them.
std::optional<detail::IpAddress> parse_hop(std::string_view text);

/// The nearest address that is not a trusted proxy's, reading X-Forwarded-For from the right.
detail::IpAddress client_address(const detail::IpAddress& peer, const Head& head,
                                 const TrustedProxies& proxies);

std::string address_text(const detail::IpAddress& address);

/// The `ip_group` that the text spells, if it is an IPv6 network of that many bits.
std::optional<std::string> parse_group(std::string_view text, int ipv6_prefix);

/// Sets `ip` in its one spelling, and for IPv6 the group that keys use.
void set_address(Attributes& attributes, const detail::IpAddress& address, int ipv6_prefix);

}  // namespace sluice::server
