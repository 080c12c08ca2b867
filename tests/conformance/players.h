#pragma once

#include <string>
#include <vector>

#include "tests/conformance/history.h"
#include "tests/support/timed_store.h"

namespace sluice::test {

/// One line for each answer, in a form that can be compared.
using Transcript = std::vector<std::string>;

Transcript play(const History& history, TimedStore& store);

/// Stops early where the library would stop counting.
Transcript play_on_model(const History& history);

}  // namespace sluice::test
