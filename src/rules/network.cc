#include "rules/network.h"

#include <absl/strings/numbers.h>
#include <arpa/inet.h>

#include <algorithm>
#include <string>

namespace sluice::detail {
namespace {

using Address = std::array<std::uint8_t, 16>;

std::optional<Address> parse_address(std::string_view view) {
  if (view.find('\0') != std::string_view::npos) return std::nullopt;
  const std::string text =
      (view.find(':') == std::string_view::npos ? "::ffff:" : "") + std::string(view);
  Address address{};
  if (text.find('.') == std::string::npos && text.size() != view.size()) return std::nullopt;
  if (inet_pton(AF_INET6, text.c_str(), address.data()) != 1) return std::nullopt;
  return address;
}

}  // namespace

std::optional<Network> Network::parse(std::string_view text) {
  const std::size_t slash = text.find('/');
  const std::optional<Address> address = parse_address(text.substr(0, slash));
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
  const std::optional<Address> parsed = parse_address(address);
  if (!parsed) return false;
  int bits = bits_;
  for (std::size_t i = 0; bits > 0; ++i, bits -= 8) {
    if (((*parsed)[i] ^ first_[i]) >> std::max(0, 8 - bits) != 0) return false;
  }
  return true;
}

}  // namespace sluice::detail
