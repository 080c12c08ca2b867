#pragma once

#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <memory>
#include <string>

#include "algorithms/decide.h"
#include "rules/shortcuts.h"
#include "sluice/rule.h"

// What the limiter asks of a store, and what it gets back.
namespace sluice::detail {

enum class Verb : std::uint8_t {
  acquire,
  peek,
  reset,
  /// Corrects each check from its cost to its `actual`, at the marks in the ticket's record, once.
  settle,
  /// The same correction at each check's own `mark`, with no ticket. Not safe to repeat.
  refund,
  renew,
  /// Says that this instance is alive, and counts those that are. Redis stores alone take it.
  attend,
};

/// The rule that a check came from. Stores only carry it.
struct Label {
  std::string name;
  std::string unit;
  std::int64_t variant = 0;
  bool counts_successes = false;
  OnFailure on_failure = OnFailure::local;
  Shortcuts shortcuts;
};

struct Check {
  std::string key;
  Claim claim;
  Label label;
  Amount actual = 0;
  Mark mark;

  [[nodiscard]] bool is_lease() const { return claim.quota.algorithm == Algorithm::concurrency; }
};

using Checks = absl::InlinedVector<Check, 1>;
using Outcomes = absl::InlinedVector<Outcome, 1>;

/// What is remembered of an admitted id.
struct Admission {
  std::string request_digest;
  std::string receipt;
  bool ticketed = false;
  /// Left empty, these are the outcomes of the operation that records the id.
  Outcomes outcomes;
  Micros time = 0;
};

/// A small key that describes a request rather than counting it. Unused while `key` is empty.
struct Record {
  std::string key;
  Micros lifetime = 0;
};

/// One atomic step. All its keys are in one partition of the store.
struct Operation {
  Verb verb = Verb::acquire;
  Checks checks;
  Record ticket;
  Record id;
  std::shared_ptr<const Admission> admission;
  /// For `attend`, whose key and lifetime are in `id`.
  std::string instance;
  /// Other partitions may yet deny the request, so Result::if_refused is wanted.
  bool provisional = false;
  /// On the steady clock; 0 gives the store's whole timeout.
  Micros deadline = 0;
};

using OperationPtr = std::shared_ptr<const Operation>;

enum class Status : std::uint8_t {
  ok,
  /// The id was admitted before; see Result::earlier.
  repeated,
  lease_lost,
  already_settled,
  unknown_ticket,
  /// A settlement that will be retried.
  queued,
  /// Nothing happened, and the keys must be sent one by one: their slot is moving.
  scattered,
  /// A key holds something else, or there is no room for it. Nothing happened.
  refused,
  unavailable,
};

struct Result {
  Status status = Status::ok;
  bool admitted = false;
  /// Unavailable, but the store may have run it.
  bool in_doubt = false;
  /// The store's clock.
  Micros now = 0;
  Outcomes outcomes;
  Outcomes if_refused;
  std::shared_ptr<const Admission> earlier;
  std::int64_t instances = 0;
  std::string error;
};

enum class Attempts : std::uint8_t { keep, give_back };

/// The operation that takes back an admission. `outcomes` is not needed when that has a ticket.
OperationPtr undoing(const Operation& acquire, const Outcomes& outcomes,
                     Attempts attempts = Attempts::keep);

}  // namespace sluice::detail
