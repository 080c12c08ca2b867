#pragma once

#include "rules/check.h"
#include "sluice/decision.h"

namespace sluice::detail {

/// Hears what a limiter does, on any thread.
class Observer {
 public:
  virtual ~Observer() = default;

  /// For every acquire that was valid, just before its caller hears. `checks` are in the order of
  /// the decision's limits, if it has any. `latency` is the time to the first answer, so it leaves
  /// out waiting.
  virtual void on_decision(const Checks& checks, const Decision& decision, Micros latency) = 0;
  /// For every command to Redis, with the number of calls in it.
  virtual void on_batch(std::size_t calls) = 0;
};

}  // namespace sluice::detail
