#include "limiter/decide/take_backs.h"

#include "limiter/decide/parts.h"

namespace sluice::detail {

void TakeBacks::take_back(const Acquire& acquire, const Outcomes& outcomes, CheckFilter wanted) {
  const auto is_refunded = [&](const Check& check) { return wanted(check) && !check.takes_turn(); };
  if (const OperationPtr refund = undoing(acquire, outcomes, is_refunded))
    run_parts(store_, split(store_, refund), store_.next_deadline(),
              [alive = context_.keep_alive()](Parts&&) {});
  for (std::size_t i = 0; i < acquire.checks.size(); ++i) {
    const Check& check = acquire.checks[i];
    if (check.takes_turn() && wanted(check) && outcomes[i].mark.at >= 0)
      abandon_turn(check, outcomes[i]);
  }
}

void TakeBacks::forget(const std::string& key) {
  const std::scoped_lock lock(mutex_);
  for (auto gap = gaps_.lower_bound({key, 0}); gap != gaps_.end() && gap->first.first == key;)
    gap = erase(gap);
}

void TakeBacks::abandon_turn(const Check& check, const Outcome& outcome) {
  const std::scoped_lock lock(mutex_);
  const Place place(check.key, outcome.mark.at);
  if (const auto stale = gaps_.find(place); stale != gaps_.end()) erase(stale);
  auto gap = gaps_
                 .emplace(place, Gap{.check = check,
                                     .over_at = context_.clock.now() + outcome.reset_after})
                 .first;
  // An earlier gap can be joined even while the store is being asked to take it back: this turn is
  // still queued behind it, so the store will say no.
  while (gap != gaps_.begin() && adjoins_next(std::prev(gap))) gap = join_with_next(std::prev(gap));
  while (adjoins_next(gap) && std::next(gap)->second.offer == 0) gap = join_with_next(gap);
  gap->second.pause = kFirstPause;
  offer(gap);
}

bool TakeBacks::adjoins_next(Gaps::const_iterator gap) const {
  const auto next = std::next(gap);
  if (next == gaps_.end() || next->first.first != gap->first.first) return false;
  const Claim& later = next->second.check.claim;
  const Quota& earlier = gap->second.check.claim.quota;
  if (earlier.limit != later.quota.limit || gap->second.check.claim.cost + later.cost > kMaxAmount)
    return false;
  // Marks are rounded to whole microseconds.
  const Wide distance = Wide{next->first.second - gap->first.second} * earlier.limit;
  const Wide length = Wide{later.cost} * later.quota.window;
  return distance > length - earlier.limit && distance < length + earlier.limit;
}

TakeBacks::Gaps::iterator TakeBacks::join_with_next(Gaps::iterator gap) {
  std::next(gap)->second.check.claim.cost += gap->second.check.claim.cost;
  return erase(gap);
}

void TakeBacks::offer(Gaps::iterator gap) {
  context_.clock.cancel(gap->second.timer);
  gap->second.offer = ++last_offer_;
  store_.submit_in_background(
      make_operation(Refund{.checks = {gap->second.check}, .marks = {{.at = gap->first.second}}}),
      [this, alive = context_.keep_alive(), place = gap->first,
       offer = last_offer_](Result&& result) { on_answer(place, offer, result.status); });
}

void TakeBacks::on_answer(const Place& place, std::uint64_t offer, Status status) {
  const std::scoped_lock lock(mutex_);
  auto gap = gaps_.find(place);
  if (gap == gaps_.end() || gap->second.offer != offer) return;
  gap->second.offer = 0;
  if (status == Status::turn_kept && gaps_.size() <= kMostGaps) {
    Micros& pause = gap->second.pause;
    wake_at(gap, context_.clock.now() + std::exchange(pause, std::min(4 * pause, kLongestPause)));
    return;
  }
  // An offer that got no answer is not repeated: if it worked, its mark may now be another
  // caller's.
  gap = erase(gap);
  if (gap == gaps_.begin() || (--gap)->first.first != place.first || gap->second.offer != 0) return;
  gap->second.pause = kFirstPause;
  wake_at(gap, context_.clock.now());
}

void TakeBacks::wake_at(Gaps::iterator gap, Micros due) {
  context_.clock.cancel(gap->second.timer);
  gap->second.timer = context_.at_if_alive(std::min(due, gap->second.over_at),
                                           [this, place = gap->first] { on_timer(place); });
}

void TakeBacks::on_timer(const Place& place) {
  const std::scoped_lock lock(mutex_);
  const auto gap = gaps_.find(place);
  if (gap == gaps_.end() || gap->second.offer != 0) return;
  const auto next = std::next(gap);
  if (context_.clock.now() >= gap->second.over_at) {
    erase(gap);
  } else if (next != gaps_.end() && next->first.first == place.first) {
    // It cannot be the last turn yet. The later gap wakes it when it goes.
    wake_at(gap, gap->second.over_at);
  } else {
    offer(gap);
  }
}

TakeBacks::Gaps::iterator TakeBacks::erase(Gaps::iterator gap) {
  context_.clock.cancel(gap->second.timer);
  return gaps_.erase(gap);
}

}  // namespace sluice::detail
