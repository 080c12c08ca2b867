#pragma once

#include <string>

#include "replay/report.h"

namespace sluice::replay {

/// Gives each suggestion its rule as the file has it, with the new numbers, ready to paste.
void write_suggested_rules(Report& report, std::string_view rules_yaml);

}  // namespace sluice::replay
