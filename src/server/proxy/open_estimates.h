#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "algorithms/arithmetic.h"

namespace sluice::server {

/// The tokens that this instance's calls hold on each counter, and may yet give back. Thread-safe.
class OpenEstimates {
 public:
  /// A key and a cost for each of a call's rules. The key is empty unless the rule counts tokens.
  using Claims = std::vector<std::pair<std::string, detail::Amount>>;

  /// They count while the result lives.
  [[nodiscard]] std::shared_ptr<void> hold(Claims claims) const {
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
  struct State {
    std::mutex mutex;
    absl::flat_hash_map<std::string, detail::Wide> held;

    void add(const Claims& claims, int sign) {
      const std::scoped_lock lock(mutex);
      for (const auto& [key, cost] : claims) {
        if (key.empty()) continue;
        detail::Wide& total = held[key];
        total += detail::Wide{sign} * cost;
        if (total == 0) held.erase(key);
      }
    }
  };

  std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace sluice::server
