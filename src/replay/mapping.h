#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace sluice::replay {

/// The fields of a trace that give the time, an attribute or a cost.
struct Mapping {
  std::string name;
  std::vector<std::string> fields;
};

/// From NAME=FIELD+FIELD. Throws std::invalid_argument.
Mapping parse_mapping(std::string_view text);

}  // namespace sluice::replay
