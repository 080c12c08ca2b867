#pragma once

#include <string>

#include "algorithms/shared_state.h"
#include "rules/sharing.h"
#include "store/memory/expiring_map.h"

namespace sluice::detail {

/// What `fair` and `adapt` keep beside their counters, under the same keys as in Redis. Each call
/// takes a shared check.
class SharedValues : public ExpiringMap<std::string> {
 public:
  [[nodiscard]] SharedState read(const Check& check, Micros now) {
    SharedState::Values values;
    std::ranges::transform(shared_keys(check), values.begin(), [this](const std::string& key) {
      const Entry* entry = find(key);
      return entry != nullptr ? std::string_view(entry->value) : "";
    });
    return {check.claim, values, now};
  }

  void write(const Check& check, const SharedState& state) {
    const std::array keys = shared_keys(check);
    state.save([&](std::size_t part, std::string value, Micros expires) {
      if (Entry* entry = find(keys[part])) {
        entry->value = std::move(value);
        set_expiry(*entry, expires);
      } else {
        put(keys[part], std::move(value), expires);
      }
    });
  }

  void forget(const Check& check) {
    for (const std::string& key : shared_keys(check)) erase(key);
  }

  /// How many values a decision may add.
  [[nodiscard]] std::size_t missing_for(const Check& check) {
    if (!check.claim.is_fair()) return 0;
    const std::array keys = shared_keys(check);
    return (find(keys[SharedState::kCrowd]) == nullptr ? 1U : 0U) +
           (find(keys[SharedState::kMember]) == nullptr ? 1U : 0U);
  }
};

}  // namespace sluice::detail
