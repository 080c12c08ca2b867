#pragma once

#include "limiter/acquisition.h"
#include "rules/request_checks.h"

namespace sluice::detail {

// The ways into a limiter. The server, which picks its own checks, uses them too.

const CorePtr& core_of(const Limiter& limiter);

/// Finds a request's rules, or says why it is invalid.
std::optional<Fault> match(const Core& core, const Attributes& attributes, const Cost& cost,
                           const AcquireOptions& options, Matched& request);

void decide_async(const CorePtr& core, Matched&& request, const AcquireOptions& options,
                  Limiter::DecisionCallback done);
Decision decide_now(const CorePtr& core, Matched&& request, const AcquireOptions& options);

/// Takes each check's cost off its counter's latest charge.
void refund(const CorePtr& core, const Checks& checks, std::function<void()> done);

}  // namespace sluice::detail
