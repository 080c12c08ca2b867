#pragma once

#include <condition_variable>
#include <mutex>
#include <stdexcept>
#include <thread>

#include "support/thread.h"

namespace sluice::detail {

inline void refuse_to_block_events() {
  if (this_thread_role() == ThreadRole::events) {
    throw std::logic_error("a Sluice callback must not block; use the call's _async form");
  }
}

/// Lets the thread that makes it wait for one event. It takes no lock if that same thread raises
/// it.
class Signal {
 public:
  Signal() { refuse_to_block_events(); }

  void raise() {
    if (std::this_thread::get_id() == waiter_) {
      raised_here_ = true;
      return;
    }
    // Under the lock, because the waiter may destroy all this as soon as it sees the event.
    const std::scoped_lock lock(mutex_);
    raised_ = true;
    if (woken_ != nullptr) woken_->notify_one();
  }

  void await() {
    if (raised_here_) return;
    std::condition_variable woken;
    std::unique_lock lock(mutex_);
    woken_ = &woken;
    while (!raised_) woken.wait(lock);
    woken_ = nullptr;
  }

 private:
  const std::thread::id waiter_ = std::this_thread::get_id();
  bool raised_here_ = false;
  std::mutex mutex_;
  bool raised_ = false;
  std::condition_variable* woken_ = nullptr;
};

/// Calls `start` with a callback, and waits for the value that the callback is given.
template <typename Value, typename Start>
Value wait_for(Start start) {
  Signal answered;
  Value answer{};
  start([&](Value value) {
    answer = std::move(value);
    answered.raise();
  });
  answered.await();
  return answer;
}

}  // namespace sluice::detail
