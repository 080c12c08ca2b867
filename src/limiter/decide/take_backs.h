#pragma once

#include <map>
#include <mutex>
#include <string>

#include "limiter/decide/context.h"
#include "limiter/decide/verdict.h"

namespace sluice::detail {

/// Returns to one store the charges of admissions that no caller will use. Thread-safe.
///
/// A leaky bucket can take back only its last turn, because the callers behind a turn were already
/// told when to start. So an abandoned turn is remembered here as a gap in its queue, joined with
/// the gaps beside it, and offered again until it has become the last or its time has passed.
class TakeBacks {
 public:
  TakeBacks(const Context& context, Backend& store) : context_(context), store_(store) {}

  void take_back(const Acquire& acquire, const Outcomes& outcomes, CheckFilter wanted);
  /// For a counter that was reset.
  void forget(const std::string& key);

 private:
  static constexpr std::size_t kMostGaps = 100'000;
  static constexpr Micros kFirstPause = 2 * kMillisecond;
  /// The turns behind a gap may be abandoned on another instance, which this one does not hear of.
  static constexpr Micros kLongestPause = kSecond;

  /// Abandoned turns that follow one another. Its check has their whole cost.
  struct Gap {
    Check check;
    /// When it is over at the latest, on the scheduler's clock.
    Micros over_at = 0;
    Micros pause = kFirstPause;
    /// Tells the answer to its latest offer from older ones; 0 while no offer is on its way.
    std::uint64_t offer = 0;
    Scheduler::Timer timer;
  };
  /// The counter's key, and the gap's mark: when it ends, on the store's clock.
  using Place = std::pair<std::string, Micros>;
  using Gaps = std::map<Place, Gap>;

  void abandon_turn(const Check& check, const Outcome& outcome);
  void on_answer(const Place& place, std::uint64_t offer, Status status);
  void on_timer(const Place& place);

  // These need the lock.
  [[nodiscard]] bool adjoins_next(Gaps::const_iterator gap) const;
  /// Returns the joined gap.
  Gaps::iterator join_with_next(Gaps::iterator gap);
  void offer(Gaps::iterator gap);
  void wake_at(Gaps::iterator gap, Micros due);
  Gaps::iterator erase(Gaps::iterator gap);

  const Context& context_;
  Backend& store_;
  /// Held while an offer is submitted, to keep offers in order. A store may answer at once.
  std::recursive_mutex mutex_;
  Gaps gaps_;
  std::uint64_t last_offer_ = 0;
};

}  // namespace sluice::detail
