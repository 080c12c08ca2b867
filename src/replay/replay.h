#pragma once

#include <iosfwd>
#include <string>
#include <vector>

#include "sluice/rule.h"

namespace sluice::replay {

struct Streams {
  std::istream& trace;
  std::ostream& out;
  std::ostream& errors;
};

/// Runs a JSON Lines trace through the rules on a virtual clock, and prints each decision or a
/// summary. Returns whether every line could be read.
bool replay(const std::vector<Rule>& rules, const std::string& trace_name, bool print_decisions,
            Streams streams);

}  // namespace sluice::replay
