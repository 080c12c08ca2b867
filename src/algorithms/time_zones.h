#pragma once

#include <optional>
#include <string>

namespace sluice::detail {

/// If this system has no time zone data, says so and what to do about it.
std::optional<std::string> missing_time_zone_data();

}  // namespace sluice::detail
