#pragma once

#include <variant>

#include "algorithms/concurrency.h"
#include "algorithms/fixed_window.h"
#include "algorithms/leaky_bucket.h"
#include "algorithms/log_entries.h"
#include "algorithms/sliding_window.h"
#include "algorithms/summary.h"
#include "algorithms/token_bucket.h"
#include "algorithms/weighted_window.h"

namespace sluice::detail {

/// The state of one key. Every algorithm offers the same steps, each given the quota and the time:
///
///   room          how much cost would pass now; negative in debt
///   room_at(n)    the first instant with room for n, given that there is none now
///   idle_at       the first instant at which nothing is in use
///   expires_at    the instant from which the state can be forgotten
///   charge(c)     adds cost, with or without room, and marks where
///   correct(m, d) changes the charge at a mark
///
/// Only the last two change anything. Each algorithm has a twin in Lua.
using Counter = std::variant<FixedWindow, SlidingLog, SlidingWindow, WeightedWindow, TokenBucket,
                             LeakyBucket, Concurrency, Summary>;

/// The alternatives of Counter are in the order of Algorithm.
inline Algorithm algorithm_of(const Counter& counter) {
  return static_cast<Algorithm>(counter.index() + 1);
}

Counter unused_counter(Algorithm algorithm);
Amount room_in(const Counter& counter, const Quota& quota, Micros now);
Micros expires_at(const Counter& counter, const Quota& quota);
void correct(Counter& counter, const Quota& quota, Micros now, Mark mark, Amount delta);
/// Whether a refund at this mark would do nothing because it is a leaky bucket's turn that has yet
/// to end, and others have queued behind it.
bool keeps_turn(const Counter& counter, const Quota& quota, Micros now, Mark mark);

}  // namespace sluice::detail
