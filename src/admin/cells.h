#pragma once

#include <string>
#include <string_view>

// Users' text on its way to a terminal or a spreadsheet, and back.
namespace sluice::admin {

/// Starts the heading of each CSV column that holds an attribute.
inline constexpr std::string_view kAttributeHeading = "attributes.";

/// Writes what would steer a terminal as \uXXXX. JSON on one line keeps its meaning.
std::string printable(std::string text);

/// As a printable JSON string.
std::string json_quoted(std::string_view text);

/// The text itself, or a JSON string if it is empty, has spaces at its ends, starts with a quote or
/// is not printable.
std::string visible(std::string_view text);

/// A CSV cell, with its quotes, that a spreadsheet neither runs nor converts.
std::string to_cell(std::string_view text);
/// The reverse, for a cell whose CSV quotes are gone.
std::string from_cell(std::string_view cell);

}  // namespace sluice::admin
