#pragma once

#include "rules/network.h"
#include "sluice/request.h"

namespace sluice::server {

/// Also takes a port, brackets and a zone, as some proxies write them.
std::optional<detail::IpAddress> parse_hop(std::string_view text);

std::string address_text(const detail::IpAddress& address);

/// The `ip_group` that the text spells, if it is an IPv6 network of that many bits.
std::optional<std::string> parse_group(std::string_view text, int ipv6_prefix);

/// Sets `ip` in its one spelling, and for IPv6 the group that keys use.
void set_address(Attributes& attributes, const detail::IpAddress& address, int ipv6_prefix);

}  // namespace sluice::server
