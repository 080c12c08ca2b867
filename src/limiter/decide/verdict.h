#pragma once

#include <absl/functional/any_invocable.h>

#include <memory>
#include <string>
#include <vector>

#include "sluice/decision.h"
#include "store/operation.h"

namespace sluice::detail {

/// Who decided one check.
struct Origin {
  enum class Kind : std::uint8_t { store, failure_policy, nobody };

  Kind kind = Kind::store;
  /// For a failure policy: the limit that it enforced, over all shards, and its unused room.
  Amount limit = 0;
  Amount room = 0;

  /// What the caller is told is in use.
  [[nodiscard]] Amount used(const Check& check, const Outcome& outcome) const {
    if (kind == Kind::nobody) return 0;
    if (kind == Kind::store) return outcome.used(check.claim.quota);
    return std::max<Amount>(0, std::max<Amount>(0, room - outcome.remaining) + outcome.excess);
  }
};

/// Picks the checks whose charges are to be taken back.
using CheckFilter = absl::FunctionRef<bool(const Check&)>;

/// The answer to a Request on its way up the stages.
struct Verdict {
  /// Any denial by a rule is over_limit here.
  Reason reason = Reason::over_limit;
  /// The store did not decide all of it.
  bool degraded = false;
  /// With store_unavailable: the store did answer, but could not use a key.
  bool refused = false;
  /// The store looked the request's id up, and recorded it if the request was admitted.
  bool id_handled = false;
  /// The admission is that of an earlier request with the same id.
  bool repeated = false;
  /// The request's id was cancelled, so no retry can pass.
  bool id_cancelled = false;

  /// The checks that were decided; never null. They last only as long as the callback if the store
  /// answers at once and the request is not revocable.
  std::shared_ptr<const Checks> checks;
  /// One for each check, unless `earlier` is set.
  Outcomes outcomes;
  /// One for each check, or empty if the store decided them all.
  std::vector<Origin> origins;
  std::string error;

  /// The id's record, if the store had one. Nothing was decided or charged.
  std::shared_ptr<const Admission> earlier;
  /// Of the id's record.
  Micros age = 0;
  /// When the first try was answered, if the request then waited.
  std::optional<Micros> first_answered;

  /// For an admission with an id and no ticket: the receipt of its checks as the store got them.
  std::string charges;
  /// Set if the admission has a ticket.
  std::string receipt;
  Ticket ticket;
  /// For a revocable request: one entry from each stage that took something for it.
  std::vector<absl::AnyInvocable<void(CheckFilter)>> undo;

  [[nodiscard]] bool admitted() const { return reason == Reason::ok; }
  /// Whether it was turned away without a rule's having decided.
  [[nodiscard]] bool is_undecided() const {
    return reason == Reason::store_unavailable || reason == Reason::overloaded;
  }
  [[nodiscard]] Origin origin_of(std::size_t place) const {
    return origins.empty() ? Origin() : origins[place];
  }

  /// For a verdict whose outcomes say nothing of the counters.
  void disown_outcomes() { origins.assign(outcomes.size(), {.kind = Origin::Kind::nobody}); }

  void take_back(CheckFilter wanted) {
    for (auto& step : std::exchange(undo, {})) step(wanted);
  }
};

using VerdictDone = absl::AnyInvocable<void(Verdict&&)>;

}  // namespace sluice::detail
