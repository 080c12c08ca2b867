#include "limiter/waiting/waiting_room.h"

#include <algorithm>
#include <span>
#include <tuple>
#include <vector>

namespace sluice::detail {

Reason WaitingRoom::admit(const Waiter& waiter, const std::stop_token& stop) const {
  if (stop.stop_requested()) return Reason::cancelled;
  if (closed_) return Reason::shutting_down;
  const bool full = waiter.state_ == State::outside && size_ >= capacity_;
  return full ? Reason::too_many_waiters : Reason::ok;
}

void WaitingRoom::set_timer(const WaiterPtr& waiter, Micros due) {
  scheduler_.cancel(waiter->timer_);
  waiter->timer_ = scheduler_.at(due, [this, waiter] { on_timer(waiter); });
}

void WaitingRoom::on_timer(const WaiterPtr& waiter) {
  std::unique_lock lock(mutex_);
  const State state = waiter->state_;
  if (state != State::in_line && state != State::awaiting_turn) return;
  // A timer that had already started could not be cancelled when it was replaced.
  if (waiter->timer_.due > scheduler_.now()) return;
  scheduler_.cancel(waiter->timer_);
  waiter->state_ = state == State::in_line ? State::trying : State::starting;
  waiter->nudged_ = false;
  lock.unlock();
  waiter->wake(Reason::ok);
  if (state == State::in_line) return;
  // Only now, so that a request with no wait of its own cannot start ahead of this one.
  lock.lock();
  remove(*waiter, 0);
}

void WaitingRoom::remove(Waiter& waiter, int followers) {
  const bool has_turn = waiter.state_ == State::awaiting_turn || waiter.state_ == State::starting;
  auto& lines = has_turn ? turns_ : lines_;
  const auto line = lines.find(waiter.key_);
  scheduler_.cancel(waiter.timer_);
  waiter.state_ = State::outside;
  --size_;
  line->second.erase(waiter.serial_);
  if (line->second.empty()) {
    lines.erase(line);
    return;
  }
  if (has_turn) return;
  // Waiters that are already asking the store will each wake a follower when they are answered.
  int looked_at = 0;
  const Micros now = scheduler_.now();
  const bool room_is_likely = followers > 1;
  for (const auto& [serial, next] : line->second) {
    if (followers == 0 || ++looked_at > kMostAsking) break;
    if (next->state_ != State::in_line) continue;
    // One admission suggests room for more, whatever the follower was last told.
    const Micros due = room_is_likely ? now : std::max(now, next->due_);
    if (next->timer_.due > due) set_timer(next, due);
    --followers;
  }
}

Reason WaitingRoom::wait_in_line(const WaiterPtr& waiter, const std::string& key, Micros due,
                                 Micros deadline, const std::stop_token& stop) {
  {
    const std::scoped_lock lock(mutex_);
    if (const Reason refusal = admit(*waiter, stop); refusal != Reason::ok) return refusal;
    if (waiter->state_ == State::trying && waiter->key_ != key) remove(*waiter, 1);
    if (waiter->state_ == State::outside) ++size_;
    waiter->state_ = State::in_line;
    waiter->key_ = key;
    waiter->due_ = std::exchange(waiter->nudged_, false) ? scheduler_.now() : due;
    Line& line = lines_[key];
    line.emplace(waiter->serial_, waiter);
    set_timer(waiter, line.begin()->second == waiter ? waiter->due_ : deadline);
  }
  scheduler_.run_due();
  return Reason::ok;
}

Reason WaitingRoom::wait_for_turn(const WaiterPtr& waiter, const std::string& key, Turn turn,
                                  const std::stop_token& stop) {
  const std::scoped_lock lock(mutex_);
  if (const Reason refusal = admit(*waiter, stop); refusal != Reason::ok) return refusal;
  Line& line = turns_[key];
  Micros due = turn.due;
  if (!line.empty()) {
    const Micros previous = line.rbegin()->second->due_;
    if (previous - turn.slack <= due) due = std::max(due, std::min(previous, turn.latest));
  }
  ++size_;
  waiter->serial_ = ++last_serial_;
  waiter->state_ = State::awaiting_turn;
  waiter->key_ = key;
  waiter->due_ = due;
  line.emplace(waiter->serial_, waiter);
  set_timer(waiter, due);
  return Reason::ok;
}

void WaitingRoom::leave_line(Waiter& waiter, bool admitted) {
  {
    const std::scoped_lock lock(mutex_);
    if (waiter.state_ != State::trying) return;
    // Waking two for each admission drains a long line in a logarithmic number of round trips.
    remove(waiter, admitted ? 2 : 1);
  }
  scheduler_.run_due();
}

bool WaitingRoom::has_turns(const std::string& key) {
  const std::scoped_lock lock(mutex_);
  return turns_.contains(key);
}

bool WaitingRoom::has_sleeper_before(const std::string& key, const Waiter* waiter) {
  const std::scoped_lock lock(mutex_);
  const auto line = lines_.find(key);
  if (line == lines_.end()) return false;
  for (const auto& [serial, other] : line->second) {
    if (waiter != nullptr && serial >= waiter->serial_) break;
    if (other->state_ == State::in_line) return true;
  }
  return false;
}

std::size_t WaitingRoom::size() {
  const std::scoped_lock lock(mutex_);
  return size_;
}

std::size_t WaitingRoom::lines() {
  const std::scoped_lock lock(mutex_);
  return lines_.size();
}

void WaitingRoom::nudge_front(const Line& line, Micros due) {
  const WaiterPtr& front = line.begin()->second;
  front->nudged_ = true;
  if (front->state_ == State::in_line && due < front->timer_.due) set_timer(front, due);
}

void WaitingRoom::nudge_members(const std::string& key) {
  std::vector<const Line*> asleep;
  const auto end = lines_.lower_bound(key + static_cast<char>(' ' + 1));
  for (auto line = lines_.lower_bound(key + ' '); line != end; ++line) {
    Waiter& front = *line->second.begin()->second;
    if (front.state_ == State::in_line) {
      asleep.push_back(&line->second);
    } else {
      front.nudged_ = true;
    }
  }
  const auto order = [](const Line* line) {
    const Waiter& front = *line->begin()->second;
    return std::tuple(front.members_ahead_, front.due_, front.serial_);
  };
  const auto chosen = std::span(asleep).first(std::min(asleep.size(), kMostMembersNudged));
  std::ranges::partial_sort(asleep, asleep.begin() + std::ssize(chosen), {}, order);
  for (const Line* line : chosen) nudge_front(*line, scheduler_.now());
}

void WaitingRoom::nudge_all(Micros interval) {
  {
    const std::scoped_lock lock(mutex_);
    Micros due = scheduler_.now();
    for (const auto& [key, line] : lines_) nudge_front(line, std::exchange(due, due + interval));
  }
  scheduler_.run_due();
}

void WaitingRoom::nudge(const std::string& key) {
  {
    const std::scoped_lock lock(mutex_);
    if (lines_.empty()) return;
    if (const auto line = lines_.find(key); line != lines_.end())
      nudge_front(line->second, scheduler_.now());
    nudge_members(key);
  }
  scheduler_.run_due();
}

void WaitingRoom::cancel(const WaiterPtr& waiter) {
  {
    const std::scoped_lock lock(mutex_);
    if (waiter->state_ != State::in_line && waiter->state_ != State::awaiting_turn) return;
    remove(*waiter, 1);
  }
  waiter->wake(Reason::cancelled);
  scheduler_.run_due();
}

void WaitingRoom::close() {
  std::vector<WaiterPtr> waiters;
  {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
    for (const auto* lines : {&lines_, &turns_}) {
      for (const auto& [key, line] : *lines) {
        // Last first, since only the last turn of a queue can be returned.
        for (auto place = line.rbegin(); place != line.rend(); ++place) {
          const State state = place->second->state_;
          if (state == State::in_line || state == State::awaiting_turn) {
            waiters.push_back(place->second);
          }
        }
      }
    }
    for (const WaiterPtr& waiter : waiters) remove(*waiter, 0);
  }
  for (const WaiterPtr& waiter : waiters) waiter->wake(Reason::shutting_down);
}

}  // namespace sluice::detail
