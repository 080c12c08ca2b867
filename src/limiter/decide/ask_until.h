#pragma once

#include <absl/functional/any_invocable.h>

#include <memory>
#include <mutex>
#include <optional>

#include "support/scheduler.h"

namespace sluice::detail {

/// For work that must be finished even if its caller cannot wait for it. Calls `start` with a
/// callback for the answer. `done` gets that answer, or nothing at the deadline if that comes
/// first.
template <typename Answer, typename Start>
void ask_until(Scheduler& clock, std::int64_t deadline, Start start,
               absl::AnyInvocable<void(std::optional<Answer>)> done) {
  struct Race {
    Scheduler& clock;
    absl::AnyInvocable<void(std::optional<Answer>)> done;
    std::mutex mutex;
    std::optional<Scheduler::Timer> timer;

    void finish(std::optional<Answer> answer) {
      std::unique_lock lock(mutex);
      auto winner = std::exchange(done, nullptr);
      if (!winner) return;
      if (timer) clock.cancel(*timer);
      lock.unlock();
      winner(std::move(answer));
    }
  };
  const std::shared_ptr<Race> race(new Race{.clock = clock, .done = std::move(done)});
  start([race](Answer&& answer) { race->finish(std::move(answer)); });
  if (clock.now() >= deadline) {
    race->finish(std::nullopt);
    return;
  }
  const std::scoped_lock lock(race->mutex);
  if (race->done) race->timer = clock.at(deadline, [race] { race->finish(std::nullopt); });
}

}  // namespace sluice::detail
