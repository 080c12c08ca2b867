#pragma once

#include <algorithm>
#include <chrono>
#include <string>
#include <vector>

#include "rules/check.h"
#include "sluice/request.h"

namespace sluice::detail {

/// What the holder of a ticket reports when its call has ended.
struct Settlement {
  Cost actual;
  Ending ending = Ending::unseen;
  Pushback pushback;
  /// The keys of the counters for which another try will tell whether the call succeeded.
  std::vector<std::string> undecided;

  /// The pause is kept within its bounds.
  static Settlement throttled(std::chrono::milliseconds pause, Cost actual = {}) {
    const Micros milliseconds =
        std::clamp<Micros>(pause.count(), 0, Pushback::kLongestPause / kMillisecond);
    return {.actual = std::move(actual),
            .ending = Ending::failure,
            .pushback = {.kind = Pushback::Kind::throttled, .pause = milliseconds * kMillisecond}};
  }

  /// What the check is charged in the end.
  [[nodiscard]] Amount final_cost(const Check& check) const {
    const Amount estimate = check.claim.cost;
    const std::optional<Amount> stated = actual.find(check.label.unit);
    const bool was_throttled = pushback.kind == Pushback::Kind::throttled;
    // A refund would let the next call out sooner, just when the upstream wants fewer.
    if (was_throttled && check.claim.adapts() && !check.is_lease())
      return std::max(estimate, stated.value_or(0));
    if (check.is_returned_after(ending) ||
        (check.depends_on_ending() && std::ranges::count(undecided, check.key) > 0))
      return 0;
    return stated.value_or(was_throttled && check.label.unit != kRequests ? 0 : estimate);
  }
};

}  // namespace sluice::detail
