#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "rules/check.h"
#include "server/config/proxy_policy.h"

namespace sluice::server {

/// The tokens and money that this instance's calls hold on each counter, and may yet give back.
/// Thread-safe.
class OpenEstimates {
 public:
  /// The checks' costs count while the result lives.
  [[nodiscard]] std::shared_ptr<void> hold(const detail::Checks& checks) const {
    Claims claims;
    for (const detail::Check& check : checks) {
      if (is_model_unit(check.label.unit)) claims.emplace_back(check.key, check.claim.cost);
    }
    state_->add(claims, 1);
    return {nullptr, [state = state_, claims = std::move(claims)](void* /*nothing*/) {
              state->add(claims, -1);
            }};
  }

  [[nodiscard]] detail::Wide held_on(const std::string& key) const {
    const std::scoped_lock lock(state_->mutex);
    return state_->held.contains(key) ? state_->held.at(key) : 0;
  }

 private:
  using Claims = std::vector<std::pair<std::string, detail::Amount>>;

  struct State {
    std::mutex mutex;
    absl::flat_hash_map<std::string, detail::Wide> held;

    void add(const Claims& claims, int sign) {
      const std::scoped_lock lock(mutex);
      for (const auto& [key, cost] : claims) {
        detail::Wide& total = held[key];
        total += detail::Wide{sign} * cost;
        if (total == 0) held.erase(key);
      }
    }
  };

  std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace sluice::server
