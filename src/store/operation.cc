#include "store/operation.h"

namespace sluice::detail {

OperationPtr undoing(const Operation& acquire, const Outcomes& outcomes, Attempts attempts) {
  auto undo = std::make_shared<Operation>();
  undo->verb = acquire.ticket.key.empty() ? Verb::refund : Verb::settle;
  // Nobody holds this ticket, so its record need not outlive the retries.
  undo->ticket = {.key = acquire.ticket.key, .lifetime = kSecond};
  undo->checks = acquire.checks;
  for (std::size_t i = 0; i < undo->checks.size(); ++i) {
    Check& check = undo->checks[i];
    check.actual = check.claim.counts_attempts && attempts == Attempts::keep ? check.claim.cost : 0;
    if (undo->verb == Verb::refund) check.mark = outcomes[i].mark;
  }
  return undo;
}

}  // namespace sluice::detail
