#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace sluice::replay {

/// Splits a record as RFC 4180 has it, and trims its cells. Returns false if a quote is still open.
bool split_record(std::string_view record, char separator, std::vector<std::string>& cells);

}  // namespace sluice::replay
