#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace sluice::replay {

/// A date and a time of day in two fields make one time; otherwise the first field wins.
void add_time_field(std::string& time, std::string_view value);

/// Rewrites a time whose month is named or whose year comes first, such as "5 Jan 2026 09:00" or
/// "Monday, January 5, 2026 9:00:00 AM GMT", like "2026-01-05 09:00:00 +00:00".
std::optional<std::string> in_plain_spelling(std::string_view text);

}  // namespace sluice::replay
