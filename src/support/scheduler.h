#pragma once

#include <atomic>
#include <compare>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "support/thread.h"

namespace sluice::detail {

/// Microseconds on a clock that never jumps.
std::int64_t steady_micros();

/// Runs actions at given times, in order of time and then of arrival. Thread-safe.
class Scheduler {
 public:
  struct Timer {
    std::int64_t due = 0;
    std::uint64_t serial = 0;
    auto operator<=>(const Timer&) const = default;
  };

  virtual ~Scheduler() = default;
  [[nodiscard]] virtual std::int64_t now() const = 0;
  /// The time of day, in microseconds since the Unix epoch. Unlike `now`, it may jump.
  [[nodiscard]] virtual std::int64_t unix_time() const = 0;
  /// Never runs the action before it returns.
  virtual Timer at(std::int64_t due, std::function<void()> action) = 0;
  /// Does nothing if the action has started.
  virtual void cancel(Timer timer) = 0;
  /// Runs what is due, where no thread is there to do so. Call it with no lock held.
  virtual void run_due() {}
};

/// On the steady clock. Its thread starts with the first timer.
std::shared_ptr<Scheduler> make_steady_scheduler();

/// The inside of a ManualClock.
class ManualScheduler final : public Scheduler {
 public:
  [[nodiscard]] std::int64_t now() const override { return now_; }
  [[nodiscard]] std::int64_t unix_time() const override { return now_; }
  Timer at(std::int64_t due, std::function<void()> action) override;
  void cancel(Timer timer) override;
  void run_due() override;
  void move_to(std::int64_t time);

 private:
  std::mutex mutex_;
  std::atomic<std::int64_t> now_ = 0;
  std::uint64_t serial_ = 0;
  bool running_ = false;
  std::map<Timer, std::function<void()>> timers_;
};

}  // namespace sluice::detail
