#pragma once

#include <string>

#include "limiter/transaction.h"
#include "rules/request_checks.h"
#include "sluice/decision.h"

// Turns the store's results into the public Decision.
namespace sluice::detail {

Decision decision_from(const Checks& checks, const Outcomes& outcomes, bool admitted);
Decision decision_from(const Checks& checks, const Verdict& verdict);
Decision rejection(Reason reason, Fault fault);

/// Makes a decision a denial for a reason other than a rule's. Its ticket must be gone.
void overrule(Decision& decision, Reason reason);

}  // namespace sluice::detail
