#pragma once

#include "tests/simulation/dice.h"
#include "tests/simulation/history.h"

// `fair` and `adapt` among all the other features. How well they share is in sharing_test.cc.
namespace sluice::simulation {

/// Gives them to some rules of a scenario that has its calls, and throttles some of the calls.
void draw_sharing(Dice& dice, Scenario& scenario);

/// Starts with a comma, unless it is empty.
std::string sharing_yaml(const RulePlan& rule);

/// Only push-back lowers a limit, and a pause holds on every instance.
void check_adaptation(const History& history, const RulePlan& rule, int counter);

}  // namespace sluice::simulation
