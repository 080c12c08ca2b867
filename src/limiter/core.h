#pragma once

#include <memory>

#include "limiter/fallback.h"
#include "limiter/settings.h"
#include "limiter/waiting_room.h"
#include "rules/rule_set.h"
#include "store/backend.h"

namespace sluice::detail {

/// What the calls of one limiter share. Tickets keep it alive after the limiter is gone.
struct Core {
  Core(std::shared_ptr<Backend> backend, const std::vector<Rule>& given_rules,
       const LimiterSettings& given_settings)
      : store(std::move(backend)),
        rules(given_rules),
        settings(checked(given_settings)),
        fallback(*store, settings),
        room(*store->scheduler(), settings.max_waiters) {}

  [[nodiscard]] Scheduler& scheduler() const { return *store->scheduler(); }

  const std::shared_ptr<Backend> store;
  const RuleSet rules;
  const LimiterSettings settings;
  Fallback fallback;
  WaitingRoom room;

  std::weak_ptr<Core> for_tickets;
  /// The same object under a second count, which tells the limiter when its calls have ended.
  std::weak_ptr<Core> for_calls;
};

using CorePtr = std::shared_ptr<Core>;

}  // namespace sluice::detail
