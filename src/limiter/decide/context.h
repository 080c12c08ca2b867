#pragma once

#include <functional>
#include <memory>

#include "limiter/decide/settings.h"
#include "store/backend.h"

namespace sluice::detail {

/// While one exists, so do the limiter's stages and its store.
using KeepAlive = std::shared_ptr<const void>;

/// What all the parts of one limiter share.
struct Context {
  Context(std::shared_ptr<Backend> backend, const LimiterSettings& given)
      : store(std::move(backend)), settings(checked(given)) {}

  /// Whatever will use a stage after its present call has returned must hold one of these. The
  /// Limiter's destructor waits a little for them.
  [[nodiscard]] KeepAlive keep_alive() const {
    KeepAlive counted = calls.lock();
    return counted ? counted : owner.lock();
  }

  /// For upkeep that need not happen once the limiter is gone.
  Scheduler::Timer at_if_alive(Micros due, std::function<void()> action) const {
    return clock.at(due, [weak = owner, action = std::move(action)] {
      if (const KeepAlive alive = weak.lock()) action();
    });
  }

  const std::shared_ptr<Backend> store;
  Scheduler& clock = *store->scheduler();
  const Amendments& amendments = store->amendments();
  const Micros timeout = store->timeout();
  const LimiterSettings settings;

  /// Two reference counts of the same limiter. Tickets hold `owner`, so they work after the last
  /// Limiter is gone. Calls in flight hold `calls`, so shutdown can tell when they have ended.
  std::weak_ptr<const void> owner;
  std::weak_ptr<const void> calls;
};

}  // namespace sluice::detail
