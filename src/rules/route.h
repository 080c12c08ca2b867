#pragma once

#include <string>
#include <string_view>

namespace sluice::detail {

/// What all the spellings of one route share: the segments in folded case and without their
/// ;parameters, each followed by a slash. Empty for a text that does not start with a slash.
std::string route_form(std::string_view path);

/// Why the text is not a route, or nothing.
std::string_view find_route_fault(std::string_view pattern);

/// Both are in route_form. A `*` in the pattern stands for one segment.
bool fits_route(std::string_view pattern, std::string_view path);

}  // namespace sluice::detail
