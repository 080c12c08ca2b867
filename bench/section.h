#pragma once

#include <map>
#include <string>
#include <string_view>

namespace sluice::bench {

/// One benchmark. Defining a Section at namespace scope adds it to the program.
struct Section {
  Section(std::string_view name, std::string_view title, void (*body)()) noexcept
      : heading(title), run(body) {
    all().emplace(name, this);
  }

  static std::map<std::string_view, const Section*>& all() {
    static std::map<std::string_view, const Section*> sections;
    return sections;
  }

  std::string_view heading;
  void (*run)();
};

}  // namespace sluice::bench
