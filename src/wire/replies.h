#pragma once

#include <string>
#include <string_view>

#include "sluice/decision.h"

// Writes the JSON of the HTTP API and of replays.
namespace sluice::wire {

std::string json_string(std::string_view text);

/// Waits are rounded up to whole milliseconds. An empty `ticket` is left out.
std::string write_decision(const Decision& decision, std::string_view ticket = {});

}  // namespace sluice::wire
