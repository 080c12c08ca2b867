#include "server/common/bans.h"

#include "server/common/readings.h"
#include "server/identity/identify.h"
#include "support/access.h"

namespace sluice::server {

std::optional<Decision> find_ban(const detail::ServerApi& api, const Attributes& attributes,
                                 std::string_view target, const Config& config) {
  if (!api.has_bans()) return std::nullopt;
  if (std::optional<Decision> denial = api.deny_if_banned(attributes)) return denial;
  const std::optional<Attributes> other = other_reading(attributes, target, config);
  return other ? api.deny_if_banned(*other) : std::nullopt;
}

void spell_as_banned(Attributes& attributes, const Config& config) {
  digest_secrets(attributes, config);
  const std::string_view ip = attributes.find("ip").value_or("");
  if (const auto group = parse_group(ip, config.ipv6_prefix)) {
    attributes.set("ip", *group);
  } else if (const auto address = parse_hop(ip)) {
    attributes.set("ip", address_text(*address));
  }
}

std::optional<Decision> find_ban_on_other_spelling(const Service& service,
                                                   const Attributes& attributes,
                                                   detail::Intent intent) {
  if (!service.api.has_bans()) return std::nullopt;
  Attributes respelt = attributes;
  const ConfigPtr config = service.config.get();
  spell_as_banned(respelt, *config);
  // A ban on its network covers an IPv6 address.
  if (const auto address = parse_hop(attributes.find("ip").value_or("")))
    set_address(respelt, *address, config->ipv6_prefix);
  if (detail::Access::data(respelt) == detail::Access::data(attributes)) return std::nullopt;
  return service.api.deny_if_banned(respelt, intent);
}

}  // namespace sluice::server
