#include "store/redis/topology/setting_warnings.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include "support/text.h"

namespace sluice::detail {

void SettingWarnings::check_eviction(const Address& address, Reply info) {
  static const RE2 line(R"(maxmemory_policy:([\w-]+))");
  std::string policy;
  if (!RE2::PartialMatch(info.text().value_or(""), line, &policy) || policy == "noeviction" ||
      std::exchange(warned_of_eviction_, true)) {
    return;
  }
  site_.settings.log(LogLevel::warning,
                     fmt::format("Redis at {} has maxmemory-policy {}: when it is full, eviction "
                                 "will drop counters and reset their limits; use noeviction",
                                 address.to_string(), policy));
}

void SettingWarnings::check_expiry(const Address& address, Connection& connection) {
  if (site_.rule_with_large_counters.empty() || checked_expiry_) return;
  connection.send(command({"CONFIG", "GET", "lazyfree-lazy-expire"}), [this, address](Reply reply) {
    if (std::exchange(checked_expiry_, true) || reply[1].text() == "yes") return;
    site_.settings.log(
        LogLevel::warning,
        fmt::format("rule {} can keep very many entries in one key, and Redis at {} will stall "
                    "when such a key expires; {} lazyfree-lazy-expire yes",
                    in_quotes(site_.rule_with_large_counters), address.to_string(),
                    reply[1].text() ? "set" : "its settings cannot be read, so see that it has"));
  });
}

}  // namespace sluice::detail
