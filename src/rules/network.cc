#include "rules/network.h"

#include <absl/strings/numbers.h>
#include <arpa/inet.h>

#include <algorithm>
#include <string>

namespace sluice::detail {

std::optional<IpAddress> parse_address(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) return std::nullopt;
  const bool ipv4 = text.find(':') == std::string_view::npos;
  IpAddress address{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF};
  if (inet_pton(ipv4 ? AF_INET : AF_INET6, std::string(text).c_str(), &address[ipv4 ? 12 : 0]) != 1)
    return std::nullopt;
  return address;
}

std::optional<Network> Network::parse(std::string_view text) {
  const std::size_t slash = text.find('/');
  const std::optional<IpAddress> address = parse_address(text.substr(0, slash));
  if (!address) return std::nullopt;
  const int width = text.find(':') == std::string_view::npos ? 32 : 128;
  int bits = width;
  if (slash != std::string_view::npos &&
      (!absl::SimpleAtoi(std::string(text.substr(slash + 1)), &bits) || bits < 0 || bits > width)) {
    return std::nullopt;
  }
  Network network;
  network.first_ = *address;
  network.bits_ = 128 - width + bits;
  return network;
}

bool Network::contains(std::string_view address) const {
  const std::optional<IpAddress> parsed = parse_address(address);
  return parsed && contains(*parsed);
}

bool Network::contains(const IpAddress& address) const {
  int bits = bits_;
  for (std::size_t i = 0; bits > 0; ++i, bits -= 8) {
    if ((address[i] ^ first_[i]) >> std::max(0, 8 - bits) != 0) return false;
  }
  return true;
}

}  // namespace sluice::detail
