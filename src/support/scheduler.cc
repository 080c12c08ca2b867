#include "support/scheduler.h"

#include <chrono>
#include <utility>

namespace sluice::detail {
namespace {

using Actions = std::map<Scheduler::Timer, std::function<void()>>;

// Actions own things whose destructors set timers, so they are run and destroyed without the lock.
void run_first(Actions& actions, std::unique_lock<std::mutex>& lock) {
  auto first = actions.extract(actions.begin());
  lock.unlock();
  first.mapped()();
  first = {};
  lock.lock();
}

void remove(Actions& actions, std::mutex& mutex, Scheduler::Timer timer) {
  Actions::node_type removed;
  const std::scoped_lock lock(mutex);
  removed = actions.extract(timer);
}

class SteadyScheduler final : public Scheduler {
 public:
  ~SteadyScheduler() override {
    const std::scoped_lock lock(state_->mutex);
    state_->stopped = true;
    state_->changed.notify_one();
  }

  [[nodiscard]] std::int64_t now() const override { return steady_micros(); }

  [[nodiscard]] std::int64_t unix_time() const override {
    const auto now = std::chrono::system_clock::now().time_since_epoch();
    return std::chrono::duration_cast<std::chrono::microseconds>(now).count();
  }

  Timer at(std::int64_t due, std::function<void()> action) override {
    const std::scoped_lock lock(state_->mutex);
    if (!thread_) {
      thread_.emplace("sluice-timers", ThreadRole::events, [state = state_] { state->run(); });
    }
    const Timer timer{.due = due, .serial = ++state_->serial};
    state_->actions.emplace(timer, std::move(action));
    if (due < state_->wakes_at) state_->changed.notify_one();
    return timer;
  }

  void cancel(Timer timer) override { remove(state_->actions, state_->mutex, timer); }

 private:
  struct State {
    std::mutex mutex;
    std::condition_variable changed;
    Actions actions;
    std::uint64_t serial = 0;
    std::int64_t wakes_at = 0;
    bool stopped = false;

    void run() {
      constexpr std::int64_t kIdle = 3'600'000'000;
      std::unique_lock lock(mutex);
      while (!stopped) {
        const std::int64_t now = steady_micros();
        wakes_at = std::min(now + kIdle, actions.empty() ? INT64_MAX : actions.begin()->first.due);
        if (wakes_at <= now) {
          run_first(actions, lock);
        } else {
          changed.wait_for(lock, std::chrono::microseconds(wakes_at - now));
        }
      }
    }
  };

  std::shared_ptr<State> state_ = std::make_shared<State>();
  std::optional<Thread> thread_;
};

}  // namespace

std::int64_t steady_micros() {
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::microseconds>(now).count();
}

std::shared_ptr<Scheduler> make_steady_scheduler() { return std::make_shared<SteadyScheduler>(); }

Scheduler::Timer ManualScheduler::at(std::int64_t due, std::function<void()> action) {
  const std::scoped_lock lock(mutex_);
  const Timer timer{.due = due, .serial = ++serial_};
  timers_.emplace(timer, std::move(action));
  return timer;
}

void ManualScheduler::cancel(Timer timer) { remove(timers_, mutex_, timer); }

void ManualScheduler::run_due() {
  std::unique_lock lock(mutex_);
  // An action that makes another one due must not start it, or a long line would overflow the
  // stack.
  if (running_) return;
  running_ = true;
  while (!timers_.empty() && timers_.begin()->first.due <= now_) run_first(timers_, lock);
  running_ = false;
}

void ManualScheduler::move_to(std::int64_t time) {
  std::unique_lock lock(mutex_);
  const bool was_running = std::exchange(running_, true);
  while (!timers_.empty() && timers_.begin()->first.due <= time) {
    now_ = std::max(now_.load(), timers_.begin()->first.due);
    run_first(timers_, lock);
  }
  running_ = running_ && was_running;
  now_.store(time, std::memory_order_relaxed);
}

}  // namespace sluice::detail
