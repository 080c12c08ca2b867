#pragma once

#include "limiter/decide/verdict.h"
#include "rules/request_checks.h"
#include "sluice/admin.h"
#include "sluice/decision.h"

// Builds the public Decision.
namespace sluice::detail {

/// For a new decision. Takes the verdict's ticket.
void fill_decision(Decision& decision, Verdict& verdict);
Decision rejection(Reason reason, Fault fault);

CallStatus call_status(Reason reason, Fault fault = {}, std::int64_t changed = 0);

/// Makes a decision a denial for a reason other than a rule's. Its ticket must be gone.
void overrule(Decision& decision, Reason reason);

}  // namespace sluice::detail
