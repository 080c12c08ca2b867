#pragma once

#include <span>

#include "store/operation.h"
#include "store/upkeep/fading_sum.h"

namespace sluice::detail {

/// One for each check of an operation.
using TimedAmounts = absl::InlinedVector<TimedAmount, 1>;

/// Charges that a failure policy made, and that the store has yet to record.
///
/// They are recorded by an Acquire that cannot be denied. It carries an id, so it can be sent
/// again and again and still count once.
class Debt {
 public:
  /// `origin` is the Acquire that the store did not answer. `told` is what its caller heard.
  Debt(OperationPtr origin, TimedAmounts charges, const Outcomes& told, Micros now);

  [[nodiscard]] const Operation* origin() const { return origin_.get(); }
  [[nodiscard]] const Acquire& acquire() const { return std::get<Acquire>(*origin_); }
  [[nodiscard]] const TimedAmounts& charges() const { return charges_; }
  /// As the caller made it, and as it must follow this debt's recording. Null while the ticket is
  /// open.
  [[nodiscard]] const OperationPtr& settlement() const { return settlement_; }
  [[nodiscard]] const OperationPtr& closing() const { return closing_; }
  /// Whether the admission stands, at its whole cost on every rule that is enforced.
  [[nodiscard]] bool is_whole() const;
  /// Whether the store may already have these charges under the debt's id.
  [[nodiscard]] bool may_be_recorded() const { return doubted_until_.has_value(); }
  /// Whether nothing but its id would be lost if it were only added to its counters' sums.
  [[nodiscard]] bool is_final() const {
    return !may_be_recorded() && (!acquire().ticket || settlement_);
  }

  /// From now on the debt keeps its id, and is given up when a record of that could have expired.
  void doubt(Micros now);
  [[nodiscard]] bool is_given_up(Micros now) const {
    return doubted_until_ && *doubted_until_ <= now;
  }

  /// `spans` say for how long a charge that is made now can affect each counter.
  void settle(const OperationPtr& settlement, std::span<const Micros> spans, Micros now);
  void renew_leases(Micros now);
  void take_back(absl::FunctionRef<bool(const Check&)> wanted);

  /// Records the id alone, after which `recording` charges nothing.
  [[nodiscard]] OperationPtr witness() const;
  /// Null if nothing is left that could affect an answer.
  [[nodiscard]] OperationPtr recording(Micros now);
  /// When the first of its charges stops mattering, and so must no longer arrive.
  [[nodiscard]] Micros first_end(Micros now) const;

 private:
  void take_new_id();

  OperationPtr origin_;
  TimedAmounts charges_;
  Record id_;
  std::shared_ptr<const Admission> admission_;
  /// Until when the request's own id counts; 0 if `id_` is one that was made up.
  Micros own_id_until_ = 0;
  OperationPtr settlement_;
  OperationPtr closing_;
  std::optional<Micros> doubted_until_;
};

}  // namespace sluice::detail
