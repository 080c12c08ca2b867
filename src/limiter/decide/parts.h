#pragma once

#include <absl/functional/any_invocable.h>

#include "store/backend.h"

namespace sluice::detail {

/// The share of an operation that one partition of the store can run as one atomic step.
struct Part {
  OperationPtr operation;
  /// Where its checks stand in the whole.
  absl::InlinedVector<std::size_t, 2> places;
  Result result;
  /// Whether `result` is there yet.
  bool answered = false;
  /// If a failure policy decided it: the operation that was run in memory instead.
  OperationPtr local;

  [[nodiscard]] bool was_admitted() const { return result.status == Status::ok && result.admitted; }
  [[nodiscard]] bool was_denied() const { return result.status == Status::ok && !result.admitted; }
};

using Parts = absl::InlinedVector<Part, 1>;

[[nodiscard]] bool is_in_one_partition(const Backend& store, const Checks& checks);

/// Each part gets its own record of the ticket. An operation with an id must need no splitting.
Parts split(const Backend& store, const OperationPtr& whole);

/// Sends the unanswered parts at the same time. `done` must keep `store` alive.
void run_parts(Backend& store, Parts parts, Micros deadline,
               absl::AnyInvocable<void(Parts&&)> done);

}  // namespace sluice::detail
