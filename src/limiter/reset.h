#pragma once

#include "limiter/core.h"
#include "sluice/limiter.h"

namespace sluice::detail {

/// The work of Limiter::reset_async.
void start_reset(const CorePtr& core, const Attributes& attributes,
                 const std::vector<std::string>& only, Limiter::DecisionCallback done);

}  // namespace sluice::detail
