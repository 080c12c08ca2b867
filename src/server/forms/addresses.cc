#include "server/forms/addresses.h"

#include <arpa/inet.h>
#include <fmt/compile.h>
#include <fmt/format.h>

#include <algorithm>

#include "rules/keys.h"
#include "support/text.h"

namespace sluice::server {
namespace {

using detail::IpAddress;

bool is_ipv4(const IpAddress& address) {
  static const detail::Network mapped = *detail::Network::parse("0.0.0.0/0");
  return mapped.contains(address);
}

std::string ipv6_text(const IpAddress& address) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return inet_ntop(AF_INET6, address.data(), text.data(), text.size());
}

std::string group_text(const IpAddress& address, int ipv6_prefix) {
  const IpAddress group = detail::first_address(address, static_cast<std::size_t>(ipv6_prefix));
  return fmt::format("{}/{}", ipv6_text(group), ipv6_prefix);
}

}  // namespace

std::optional<IpAddress> parse_hop(std::string_view text) {
  if (text.starts_with('[')) {
    text = text.substr(1, text.find(']') - 1);
  } else if (std::ranges::count(text, ':') == 1) {
    text = text.substr(0, text.find(':'));
  }
  return detail::parse_address(text.substr(0, text.find('%')));
}

std::string address_text(const IpAddress& address) {
  if (!is_ipv4(address)) return ipv6_text(address);
  std::array<char, INET_ADDRSTRLEN> text{};
  return {text.data(), fmt::format_to(text.data(), FMT_COMPILE("{}.{}.{}.{}"), address[12],
                                      address[13], address[14], address[15])};
}

std::optional<std::string> parse_group(std::string_view text, int ipv6_prefix) {
  const std::string_view first = detail::take_until(text, '/');
  if (text != std::to_string(ipv6_prefix)) return std::nullopt;
  const std::optional<IpAddress> address = detail::parse_address(first);
  if (!address || is_ipv4(*address)) return std::nullopt;
  return group_text(*address, ipv6_prefix);
}

void set_address(Attributes& attributes, const IpAddress& address, int ipv6_prefix) {
  attributes.set("ip", address_text(address));
  if (!is_ipv4(address)) attributes.set(detail::kIpGroup, group_text(address, ipv6_prefix));
}

}  // namespace sluice::server
