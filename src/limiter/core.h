#pragma once

#include <memory>

#include "limiter/fallback.h"
#include "limiter/local_tier.h"
#include "limiter/settings.h"
#include "limiter/waiting_room.h"
#include "rules/rule_set.h"
#include "store/backend.h"
#include "support/replaceable.h"

namespace sluice::detail {

/// What the calls of one limiter share. Tickets keep it alive after the limiter is gone.
struct Core {
  Core(std::shared_ptr<Backend> backend, const std::vector<Rule>& given_rules,
       const LimiterSettings& given_settings)
      : store(std::move(backend)),
        rules(RuleSet(given_rules)),
        settings(checked(given_settings)),
        fallback(*store, settings),
        room(*store->scheduler(), settings.max_waiters) {}

  [[nodiscard]] Scheduler& scheduler() const { return *store->scheduler(); }

  void on_refund(const std::string& key) {
    tier.forget_denial(key);
    room.nudge(key);
  }

  const std::shared_ptr<Backend> store;
  /// The store, if it answers in place.
  MemoryBackend* const memory = dynamic_cast<MemoryBackend*>(store.get());
  Replaceable<RuleSet> rules;
  const LimiterSettings settings;
  Fallback fallback;
  WaitingRoom room;
  LocalTier tier;

  std::weak_ptr<Core> for_tickets;
  /// The same object under a second count, which tells the limiter when its calls have ended.
  std::weak_ptr<Core> for_calls;
};

using CorePtr = std::shared_ptr<Core>;

}  // namespace sluice::detail
