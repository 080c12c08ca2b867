#pragma once

#include "sluice/decision.h"
#include "store/operation.h"

namespace sluice::detail {

/// Hears of every acquire that was valid, just before its caller does, on any thread.
class Observer {
 public:
  virtual ~Observer() = default;

  /// `checks` are in the order of the decision's limits, if it has any. `latency` is the time to
  /// the store's first answer, so it leaves out waiting.
  virtual void on_decision(const Checks& checks, const Decision& decision, Micros latency) = 0;
};

}  // namespace sluice::detail
