#pragma once

#include <string_view>

#include "algorithms/arithmetic.h"

namespace sluice::replay {

/// What a comma in a number may be. Where it is a decimal mark, spreadsheets do not put it between
/// cells, so only a file with another separator leaves this open.
enum class Commas : std::uint8_t { group_thousands, may_be_decimal };

/// A cost as a log or a spreadsheet writes it. Throws wire::BadRequest.
detail::Amount read_logged_cost(std::string_view unit, std::string_view text, Commas commas);

}  // namespace sluice::replay
