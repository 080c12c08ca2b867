#pragma once

#include "limiter/core.h"
#include "sluice/limiter.h"

namespace sluice::detail {

/// Sees one request through to its answer: tries, waits out denials, and holds it for its turn.
/// `verb` is acquire or peek.
void start_acquisition(const CorePtr& core, Verb verb, const Attributes& attributes,
                       const Cost& cost, const AcquireOptions& options,
                       Limiter::DecisionCallback done);

}  // namespace sluice::detail
