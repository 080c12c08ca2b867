#pragma once

#include "limiter/decide/verdict.h"
#include "rules/request_checks.h"
#include "sluice/decision.h"

// Builds the public Decision.
namespace sluice::detail {

/// For a new decision. Takes the verdict's ticket.
void fill_decision(Decision& decision, Verdict& verdict);
Decision rejection(Reason reason, Fault fault);

/// Makes a decision a denial for a reason other than a rule's. Its ticket must be gone.
void overrule(Decision& decision, Reason reason);

}  // namespace sluice::detail
