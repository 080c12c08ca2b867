#pragma once

#include <string>
#include <utility>
#include <vector>

namespace sluice::bench {

/// Writes a bar chart as SVG. Bars whose names contain `marked` stand out.
void write_chart(const std::string& file, const std::string& title,
                 const std::vector<std::pair<std::string, double>>& bars,
                 const std::string& marked);

}  // namespace sluice::bench
