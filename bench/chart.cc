#include "bench/chart.h"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>

namespace sluice::bench {

void write_chart(const std::string& file, const std::string& title,
                 const std::vector<std::pair<std::string, double>>& bars,
                 const std::string& marked) {
  const double longest = std::ranges::max(bars, {}, &std::pair<std::string, double>::second).second;
  std::ofstream out(file);
  out << fmt::format(R"(<svg xmlns="http://www.w3.org/2000/svg" width="760" height="{}" )"
                     R"(font-family="sans-serif" font-size="13" role="img"><title>{}</title>)"
                     R"(<rect width="100%" height="100%" fill="#fff"/>)"
                     R"(<text x="12" y="22" font-weight="bold">{}</text>)",
                     44 + (20 * bars.size()), title, title);
  int y = 36;
  for (const auto& [name, value] : bars) {
    const double width = 400 * value / longest;
    out << '\n'
        << fmt::format(R"(<text x="292" y="{0}" text-anchor="end">{1}</text>)"
                       R"(<rect x="300" y="{2}" width="{3:.1f}" height="14" fill="{4}"/>)"
                       R"(<text x="{5:.1f}" y="{0}">{6:.1f}</text>)",
                       y + 12, name, y, width,
                       name.find(marked) != std::string::npos ? "#0b6bcb" : "#98a2ae", 306 + width,
                       value);
    y += 20;
  }
  out << "\n</svg>\n";
}

}  // namespace sluice::bench
