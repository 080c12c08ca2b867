#include "server/jwt/fetched_keys.h"

#include <algorithm>
#include <utility>

namespace sluice::server {

std::shared_ptr<const JwtKeys> FetchedKeys::get() const {
  const std::scoped_lock lock(mutex_);
  return keys_;
}

bool FetchedKeys::is_closed() const {
  const std::scoped_lock lock(mutex_);
  return is_closed_;
}

bool FetchedKeys::refresh(Clock::time_point now, std::function<void()> then) {
  const std::scoped_lock lock(mutex_);
  if (is_closed_ || waiters_.size() == kMostWaiters) return false;
  is_asked_for_ = true;
  if (waiters_.empty()) {
    next_fetch_ = std::min(next_fetch_, std::max(now, pause_ends_));
    asked_.notify_one();
    if (now < pause_ends_) return false;
  }
  waiters_.push_back(std::move(then));
  return true;
}

FetchedKeys::Clock::time_point FetchedKeys::next_fetch() const {
  const std::scoped_lock lock(mutex_);
  return next_fetch_;
}

bool FetchedKeys::await_next_fetch(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested() && Clock::now() < next_fetch_) {
    const Clock::time_point planned = next_fetch_;
    asked_.wait_until(lock, stop, planned, [&] { return next_fetch_ != planned; });
  }
  return !stop.stop_requested();
}

void FetchedKeys::end_fetch(Clock::time_point now, std::shared_ptr<const JwtKeys> keys,
                            std::chrono::seconds lifetime) {
  std::vector<std::function<void()>> waiters;
  {
    const std::scoped_lock lock(mutex_);
    next_fetch_ = now + (keys ? std::clamp(lifetime, kPause, kLongestLifetime) : kPause);
    if (std::exchange(is_asked_for_, false) || !keys) pause_ends_ = now + kPause;
    if (keys) keys_ = std::move(keys);
    waiters.swap(waiters_);
  }
  for (const auto& waiter : waiters) waiter();
}

void FetchedKeys::close() {
  {
    const std::scoped_lock lock(mutex_);
    is_closed_ = true;
  }
  end_fetch(Clock::now(), nullptr, {});
}

}  // namespace sluice::server
