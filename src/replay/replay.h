#pragma once

#include <optional>
#include <string>
#include <vector>

#include "replay/fields.h"
#include "replay/suggester.h"
#include "replay/times.h"

namespace sluice::replay {

enum class Output : std::uint8_t { table, json, html, decisions };

struct ReplaySettings {
  std::vector<Rule> rules;
  /// The text that they came from.
  std::string rules_yaml;
  /// "-" is standard input.
  std::string trace;
  TimeSettings times;
  Output output = Output::table;
  bool compare = false;
  std::optional<Goal> goal;
};

/// Runs a trace through the rules on a virtual clock, and prints the outcome. Returns whether all
/// of it could be read, and had every mapped field.
bool replay(const ReplaySettings& settings, Fields fields);

}  // namespace sluice::replay
