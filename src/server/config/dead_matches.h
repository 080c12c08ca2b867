#pragma once

#include <string>

#include "server/config/config.h"

namespace sluice::server {

/// Why some part of the condition can never match a request that Sluice reads itself, and what to
/// write instead. Empty if nothing is wrong.
std::string find_dead_match(const detail::ConditionSpec& condition, const Config& config);

}  // namespace sluice::server
