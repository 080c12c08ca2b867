#pragma once

#include <optional>
#include <string>
#include <vector>

#include "replay/report.h"

namespace sluice::replay {

/// Decides requests in order of time with the limiter's own algorithms, and keeps the figures.
class Simulation {
 public:
  Simulation(const detail::RuleSet& rules, bool compare, std::optional<Goal> goal,
             absl::TimeZone zone);

  void add(const Arrival& arrival);
  Report finish();

 private:
  /// What a reader should know about the rule's figures. Each follows the rule's name.
  [[nodiscard]] std::vector<std::string> notes_on(const detail::CompiledRule& rule,
                                                  const RuleReport& result) const;

  const detail::RuleSet& rules_;
  std::optional<Goal> goal_;
  /// These four are by rule.
  std::vector<RuleRun> runs_;
  std::vector<Timeline> timelines_;
  std::vector<std::vector<RuleRun>> rivals_;
  std::vector<Suggester> suggesters_;

  /// A minute or a second if every time is a multiple of that; otherwise a microsecond.
  detail::Micros resolution_ = 60 * detail::kSecond;
  std::vector<detail::Question> questions_;
  std::vector<detail::Outcome> outcomes_;
  Report report_;
};

}  // namespace sluice::replay
