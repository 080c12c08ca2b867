#pragma once

#include <string>
#include <utility>
#include <vector>

namespace sluice::bench {

/// Writes a bar chart as SVG. Bars whose names start with "Sluice" stand out.
void write_chart(const std::string& file, const std::string& title,
                 std::vector<std::pair<std::string, double>> bars);

}  // namespace sluice::bench
