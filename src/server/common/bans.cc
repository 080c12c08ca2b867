#include "server/common/bans.h"

#include "server/common/readings.h"
#include "server/forms/addresses.h"
#include "server/identity/stated.h"
#include "support/access.h"

namespace sluice::server {

std::optional<Decision> find_ban(const detail::ServerApi& api, const Attributes& attributes,
                                 std::string_view target, const Config& config,
                                 detail::Intent intent) {
  if (!api.has_bans()) return std::nullopt;
  if (std::optional<Decision> denial = api.deny_if_banned(attributes, intent)) return denial;
  for (const Attributes& other : other_readings(attributes, target, config)) {
    if (std::optional<Decision> denial = api.deny_if_banned(other, intent)) return denial;
  }
  return std::nullopt;
}

std::optional<Decision> find_ban_on_other_spelling(const Service& service,
                                                   const Attributes& attributes,
                                                   detail::Intent intent) {
  if (!service.api.has_bans()) return std::nullopt;
  Attributes respelt = attributes;
  const ConfigPtr config = service.config.get();
  spell_as_usual(respelt, *config);
  // A ban on its network covers an IPv6 address.
  if (const auto address = parse_hop(attributes.find("ip").value_or("")))
    set_address(respelt, *address, config->ipv6_prefix);
  if (detail::Access::data(respelt) == detail::Access::data(attributes)) return std::nullopt;
  return service.api.deny_if_banned(respelt, intent);
}

}  // namespace sluice::server
