#pragma once

#include "tests/simulation/dice.h"
#include "tests/simulation/history.h"

// `count: failures`, `clear_on_success` and `block` in the simulation.
namespace sluice::simulation {

void draw_lockouts(Dice& dice, Scenario& scenario);
std::string lockout_yaml(const RulePlan& rule);

/// When a block or a success may have emptied one counter.
class Emptyings {
 public:
  Emptyings(const History& history, const RulePlan& rule, int counter);

  [[nodiscard]] bool are_possible() const {
    return first_denial_ < INT64_MAX || !successes_.empty();
  }
  [[nodiscard]] Amount successes_between(Micros from, Micros until) const;
  /// What may be admitted between two times, if a counter that is never emptied admits `most`.
  [[nodiscard]] Amount widen(Amount most, Micros from, Micros until) const;

 private:
  const History& history_;
  const RulePlan& rule_;
  Copies calls_;
  /// No block starts before this.
  Micros first_denial_ = INT64_MAX;
  /// The calls that may clear the counter.
  Copies successes_;
};

/// A rule's denial is a block, which has a cause and lasts one of the steps. It admits nothing
/// until its end, also in an outage of an instance that has seen it.
void check_blocks(const History& history, const RulePlan& rule, int counter);

}  // namespace sluice::simulation
