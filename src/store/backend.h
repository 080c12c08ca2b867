#pragma once

#include <absl/functional/any_invocable.h>

#include <memory>
#include <string_view>

#include "rules/amendments.h"
#include "sluice/store.h"
#include "store/operation.h"
#include "support/scheduler.h"

namespace sluice::detail {

class Upkeep;

using Completion = absl::AnyInvocable<void(Result&&)>;

/// The default log, which leaves out LogLevel::info.
void log_to_standard_error(LogLevel level, std::string_view message);

/// The inside of a Store. Thread-safe.
class Backend {
 public:
  virtual ~Backend() = default;

  /// Calls `done` exactly once, by the deadline, which is on the scheduler's clock: before
  /// returning, or on the store's own thread. No lock is held during the call. Operations on one
  /// partition run in the order in which they were submitted, unless the store is so busy that it
  /// makes the decisions on its busiest keys wait.
  virtual void submit(OperationPtr operation, Micros deadline, Completion done) = 0;

  /// The same, for work that no caller waits for. It gets a whole timeout.
  void submit_in_background(OperationPtr operation, Completion done) {
    submit(std::move(operation), next_deadline(), std::move(done));
  }

  /// The clock of deadlines and waits.
  [[nodiscard]] virtual const std::shared_ptr<Scheduler>& scheduler() const = 0;
  /// 0 for a store that answers before `submit` returns, and so ignores deadlines.
  [[nodiscard]] virtual Micros timeout() const { return 0; }
  /// The deadline of a call that starts now.
  [[nodiscard]] Micros next_deadline() const { return scheduler()->now() + timeout(); }

  [[nodiscard]] virtual bool ready() const { return true; }
  /// Why it is not ready, in words. Empty if it is.
  [[nodiscard]] virtual std::string trouble() const { return ""; }
  /// Whether keys can be in different partitions.
  [[nodiscard]] virtual bool is_partitioned() const { return false; }
  /// Keys with the same number can be in one operation.
  [[nodiscard]] virtual int partition(std::string_view /*key*/) const { return 0; }
  /// How many instances were last seen sharing this store.
  [[nodiscard]] virtual std::int64_t instances() const { return 1; }
  /// False until the store has been reached and has told that number.
  [[nodiscard]] virtual bool has_counted_instances() const { return true; }
  /// Changes each time the store becomes ready again.
  [[nodiscard]] virtual std::uint64_t recoveries() const { return 0; }
  /// The overrides, credits and bans as this instance knows them.
  [[nodiscard]] virtual const Amendments& amendments() const = 0;
  /// Null for a store that cannot be out of reach.
  [[nodiscard]] virtual Upkeep* upkeep() const { return nullptr; }
  /// Lets the store warn if it would stall when a counter with very many entries expires.
  virtual void expect_large_counters(const std::string& /*rule*/) {}
  virtual void log(LogLevel level, std::string_view message) const {
    log_to_standard_error(level, message);
  }
};

}  // namespace sluice::detail
