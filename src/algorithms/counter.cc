#include "algorithms/counter.h"

namespace sluice::detail {

Counter unused_counter(Algorithm algorithm) {
  switch (algorithm) {
    case Algorithm::fixed_window:
      break;
    case Algorithm::sliding_log:
      return SlidingLog();
    case Algorithm::sliding_window:
      return SlidingWindow();
    case Algorithm::weighted_window:
      return WeightedWindow();
    case Algorithm::token_bucket:
      return TokenBucket();
    case Algorithm::leaky_bucket:
      return LeakyBucket();
    case Algorithm::concurrency:
      return Concurrency();
  }
  return FixedWindow();
}

Amount room_in(const Counter& counter, const Quota& quota, Micros now) {
  return std::visit([&](const auto& state) { return state.room(quota, now); }, counter);
}

Micros expires_at(const Counter& counter, const Quota& quota) {
  return std::visit(
      [&](const auto& state) -> Micros {
        if constexpr (requires { state.expires_at(quota); }) return state.expires_at(quota);
        return 0;
      },
      counter);
}

void correct(Counter& counter, const Quota& quota, Micros now, Mark mark, Amount delta) {
  if (delta == 0) return;
  std::visit(
      [&](auto& state) {
        if constexpr (requires { state.correct(quota, now, mark, delta); }) {
          state.correct(quota, now, mark, delta);
        }
      },
      counter);
}

bool keeps_turn(const Counter& counter, const Quota& quota, Micros now, Mark mark) {
  const auto* queue = std::get_if<LeakyBucket>(&counter);
  return queue != nullptr && mark.at > now && queue->expires_at(quota) > mark.at;
}

}  // namespace sluice::detail
