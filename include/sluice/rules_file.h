#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

#include "sluice/rule.h"

namespace sluice {

/// Reads and checks a YAML rules file. Throws ConfigError with the file, line and field at fault.
[[nodiscard]] std::vector<Rule> load_rules(const std::filesystem::path& file);

/// The same for text in memory. `source` names it in messages.
[[nodiscard]] std::vector<Rule> parse_rules(std::string_view yaml,
                                            std::string_view source = "rules");

}  // namespace sluice
