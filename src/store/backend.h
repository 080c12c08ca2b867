#pragma once

#include <absl/functional/any_invocable.h>

#include <memory>
#include <string_view>

#include "sluice/store.h"
#include "store/operation.h"
#include "support/scheduler.h"

namespace sluice::detail {

using Completion = absl::AnyInvocable<void(Result&&)>;

/// The inside of a Store. Thread-safe.
class Backend {
 public:
  virtual ~Backend() = default;

  /// Calls `done` exactly once, by the operation's deadline: before returning, or on the store's
  /// own thread. No lock is held during the call.
  virtual void submit(OperationPtr operation, Completion done) = 0;

  /// The clock that callers wait on.
  [[nodiscard]] virtual const std::shared_ptr<Scheduler>& scheduler() const = 0;

  [[nodiscard]] virtual bool ready() const { return true; }
  [[nodiscard]] virtual Micros timeout() const { return 0; }
  /// Keys with the same number can be in one operation.
  [[nodiscard]] virtual int partition(std::string_view /*key*/) const { return 0; }
  /// How many instances were last seen sharing this store.
  [[nodiscard]] virtual std::int64_t instances() const { return 1; }
  /// Changes each time the store becomes ready again.
  [[nodiscard]] virtual std::uint64_t recoveries() const { return 0; }
  virtual void log(LogLevel /*level*/, std::string_view /*message*/) const {}
};

/// When the operation's time is up, if it starts now.
inline Micros deadline_of(const Operation& operation, const Backend& store) {
  return operation.deadline != 0 ? operation.deadline : store.scheduler()->now() + store.timeout();
}

}  // namespace sluice::detail
