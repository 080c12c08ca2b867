#include "server/proxy/lone_refusals.h"

#include <algorithm>

namespace sluice::server {

void LoneRefusals::note_success(Caller caller, absl::Time now) {
  const std::scoped_lock lock(mutex_);
  if (last_successes_.size() >= kMostEntries) last_successes_.clear();
  last_successes_[caller.counters] = now;
  streaks_.erase({caller.counters, caller.client});
}

bool LoneRefusals::note_throttled(Caller caller, absl::Time now) {
  constexpr int kEnough = 2;
  constexpr absl::Duration kLately = absl::Seconds(10);
  const std::scoped_lock lock(mutex_);
  if (streaks_.size() >= kMostEntries) streaks_.clear();
  Streak& streak =
      streaks_.try_emplace({caller.counters, caller.client}, Streak{now}).first->second;
  const absl::Time before = std::exchange(streak.last_at, now);
  const auto success = last_successes_.find(caller.counters);
  if (success == last_successes_.end()) return false;
  if (success->second > before)
    streak.contradictions = std::min(kEnough, streak.contradictions + 1);
  return streak.contradictions == kEnough && success->second > std::min(before, now - kLately);
}

}  // namespace sluice::server
