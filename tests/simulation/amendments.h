#pragma once

#include "tests/simulation/dice.h"
#include "tests/simulation/history.h"

// Limits that change while a scenario runs: `limit_from`, stored overrides, credits and bans.
namespace sluice::simulation {

void draw_amendments(Dice& dice, Scenario& scenario);

/// Makes the change through `limiter`, whose calls must not need the clock to move.
void make_change(const Limiter& limiter, const Scenario& scenario, const Change& change);

/// The same store, for a reader that must see the counters under its own numbers.
Store without_amendments(const Store& store);

/// Each change is in force everywhere within a second, holds through outages, and ends on time.
void check_amendments(const History& history);

}  // namespace sluice::simulation
