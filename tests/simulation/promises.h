#pragma once

#include <stdexcept>

#include "tests/simulation/history.h"

// What the docs promise, checked against what the callers saw. Each check throws Broken.
namespace sluice::simulation {

struct Broken : std::runtime_error {
  Broken(const std::string& promise, Copies involved)
      : std::runtime_error(promise), calls(std::move(involved)) {}

  Copies calls;
};

/// Each call gets one answer, by its deadline, and a repeated id gets the first answer.
void check_answers(const History& history);
/// Each cancel gets one answer, and no copy of its request is admitted after it.
void check_cancels(const History& history);
/// No counter admits more than its algorithm, its guard and its failure policy allow.
void check_bounds(const History& history, const RulePlan& rule, int counter);
/// A lasting counter holds what was admitted and settled, each id once, and no lease. It denies
/// nothing while it has room.
void check_balance(const History& history, const RulePlan& rule, int counter);

/// Runs all of them. Returns a report of the first broken promise, or nothing.
std::optional<std::string> find_broken_promise(const History& history);

}  // namespace sluice::simulation
