#pragma once

#include <absl/functional/function_ref.h>

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "rules/check.h"
#include "store/asides.h"

// What the limiter asks of a store, and what it gets back. Each verb is one atomic step, so all its
// keys must be in one partition.
namespace sluice::detail {

/// What is remembered of an admitted id.
struct Admission {
  std::string request_digest;
  std::string receipt;
  bool ticketed = false;
  /// The outcomes that the caller was told. If they are left empty, the store fills in those of
  /// the Acquire that records the id, and sets `from_counters`.
  Outcomes outcomes;
  bool from_counters = false;
  /// Whether the outcomes' marks say where in the store the charges went.
  bool has_marks = false;
  Micros time = 0;
};

/// Charges all the checks or none. Answers ok, or repeated if the id is already recorded.
struct Acquire {
  Checks checks;
  /// Written on admission, with where each charge went.
  std::optional<Record> ticket;
  /// Written on admission, with `admission` as its value.
  std::optional<Record> id;
  std::shared_ptr<const Admission> admission;
  /// Other partitions may yet deny the request, so Result::if_refused is wanted.
  bool provisional = false;
  /// The checks of the request that this is one step of, if it has others. A busy store uses them
  /// to tell a flood's calls from the rest.
  std::shared_ptr<const Checks> request;
};

/// Answers as Acquire would, and changes nothing.
struct Peek {
  Checks checks;
  std::optional<Record> id;
  /// As in Acquire.
  std::shared_ptr<const Checks> request;
};

/// Deletes the counters and their blocks.
struct Reset {
  Checks checks;
};

/// Corrects each charge from the check's cost to its actual one, once, and closes the ticket.
/// Answers ok, lease_lost, already_settled or unknown_ticket.
struct Settle {
  Checks checks;
  absl::InlinedVector<Amount, 2> actual;
  Record ticket;
  /// The call succeeded, so the checks that clear on success also lose their counters and blocks.
  bool clears = false;

  [[nodiscard]] bool clears_key_of(const Check& check) const {
    return clears && check.label.clears_on_success;
  }
};

/// Takes each check's cost back from where its mark says that it went. Not safe to repeat.
/// Answers ok, or turn_kept.
struct Refund {
  Checks checks;
  absl::InlinedVector<Mark, 1> marks;
};

/// Extends the ticket and its leases. Answers as Settle does.
struct Renew {
  Checks checks;
  Record ticket;
};

/// Adds this instance to the list of live ones, and counts them. A lifetime of 0 removes it.
struct Attend {
  Record list;
  std::string instance;
};

using Operation = std::variant<Acquire, Peek, Reset, Settle, Refund, Renew, Attend, Aside>;
using OperationPtr = std::shared_ptr<const Operation>;

template <typename Verb>
OperationPtr make_operation(Verb verb) {
  return std::make_shared<const Operation>(std::move(verb));
}

template <typename... Handlers>
struct VerbHandlers : Handlers... {
  using Handlers::operator()...;
};

/// Calls the handler that takes the verb of an Operation or an Aside. It does not compile unless
/// every verb has a handler of its own, so adding a verb shows each place that has to deal with it.
template <typename... Verbs, typename... Handlers>
decltype(auto) for_verb(const std::variant<Verbs...>& operation, Handlers... handlers) {
  static_assert(sizeof...(Handlers) == sizeof...(Verbs), "one handler for each verb");
  static_assert(!(std::is_invocable_v<Handlers, const Record&> || ...),
                "no handler may take every verb");
  return std::visit(VerbHandlers<Handlers...>{std::move(handlers)...}, operation);
}

/// Empty for Attend and Aside.
const Checks& checks_of(const Operation& operation);
/// The checks of the request that an Acquire or a Peek is for. Empty for the other verbs.
const Checks& request_behind(const Operation& operation);
/// The key that decides the operation's partition.
const std::string& first_key(const Operation& operation);
/// Whether running it twice has the effect of running it once.
bool is_repeatable(const Operation& operation);
/// Whether it may be sent as one operation for each check.
bool is_divisible(const Operation& operation);

enum class Status : std::uint8_t {
  ok,
  /// The id was admitted before; see Result::earlier.
  repeated,
  lease_lost,
  already_settled,
  unknown_ticket,
  /// A leaky bucket's turn was not taken back, because others have queued behind it.
  turn_kept,
  /// A settlement that will be retried.
  queued,
  /// Nothing happened, and the keys must be sent one by one: their Cluster slot is moving.
  scattered,
  /// A key holds something else, or there is no room for it. Nothing happened.
  refused,
  /// The store is answering, but has too much to do to answer this call in time.
  overloaded,
  /// The store is down or silent.
  unavailable,
};

struct Result {
  Status status = Status::ok;
  bool admitted = false;
  /// Unanswered, but the store may have run it.
  bool in_doubt = false;
  /// The store's clock.
  Micros now = 0;
  Outcomes outcomes;
  /// For a provisional Acquire: the outcomes if the request is denied after all.
  std::vector<Outcome> if_refused;
  std::shared_ptr<const Admission> earlier;
  /// For Attend.
  std::int64_t instances = 0;
  std::shared_ptr<AsideAnswer> aside;
  std::string error;

  /// The answer to an Aside; null if it failed.
  template <typename Answer>
  [[nodiscard]] Answer* answer() const {
    return std::get_if<Answer>(aside.get());
  }

  [[nodiscard]] bool is_unanswered() const {
    return status == Status::overloaded || status == Status::unavailable;
  }
};

/// For a settlement that reaches the store late, when a cut or a pause would be out of date.
OperationPtr without_pushback(OperationPtr settlement);

/// The operation that takes back the charges of an admission for which `wanted` holds; null if
/// there is nothing to do. `outcomes` is not needed if the admission has a ticket.
OperationPtr undoing(const Acquire& acquire, const Outcomes& outcomes,
                     absl::FunctionRef<bool(const Check&)> wanted);

}  // namespace sluice::detail
