#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "replay/rule_run.h"
#include "replay/suggester.h"
#include "replay/timeline.h"

namespace sluice::replay {

struct RuleReport {
  std::string name;
  std::string unit;
  detail::Quota quota;
  /// Whether overrides or `limit_from` can give a request other numbers than `quota`.
  bool has_other_limits = false;
  bool shadow = false;
  RuleFigures figures;
  Timeline timeline;
  /// One for each algorithm, each deciding alone.
  std::vector<RuleFigures> comparison;
  std::optional<Suggestion> suggestion;
  /// The rule with the suggested numbers.
  std::string suggested_yaml;
};

struct Report {
  Tally all;
  detail::Micros first_time = 0;
  detail::Micros last_time = 0;
  /// For the times in the table and the page. JSON is always in UTC.
  absl::TimeZone zone;
  std::int64_t unreadable_lines = 0;
  Goal goal;
  std::vector<RuleReport> rules;
  /// What limits the figures' meaning.
  std::vector<std::string> notes;

  [[nodiscard]] bool has_matches() const {
    return std::ranges::any_of(rules,
                               [](const RuleReport& rule) { return rule.figures.matched > 0; });
  }
};

inline constexpr std::size_t kKeysShown = 5;

std::string as_table(const Report& report);
std::string as_json(const Report& report);
/// One page that needs nothing else.
std::string as_html(const Report& report);

}  // namespace sluice::replay
