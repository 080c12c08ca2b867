#pragma once

#include <string>
#include <string_view>

namespace sluice::detail {

/// What all the spellings of one route share: the segments in folded case and without their
/// ;parameters, each followed by a slash. Empty for a text that does not start with a slash.
std::string route_form(std::string_view path);

/// Why the text is not a route, or nothing.
std::string_view find_route_fault(std::string_view pattern);

/// Whether the two differ at most in letter case.
bool is_same_segment(std::string_view wanted, std::string_view segment);

/// The pattern is in route_form, and a `*` in it stands for one segment.
bool fits_route(std::string_view pattern, std::string_view path);

}  // namespace sluice::detail
