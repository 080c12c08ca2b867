#pragma once

#include <absl/functional/any_invocable.h>

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>

#include "support/thread.h"

namespace sluice::detail {

/// Runs users' tasks one at a time, in order, away from the threads that keep time. Thread-safe.
class TaskRunner {
 public:
  using Task = absl::AnyInvocable<void()>;

  explicit TaskRunner(std::size_t capacity) : capacity_(capacity) {}
  /// Waits for every place that was reserved to be used and its task run.
  ~TaskRunner();

  /// Returns where to put one task, which must then be put; or nothing if too many are waiting.
  std::function<void(Task)> reserve();

 private:
  struct State {
    std::mutex mutex;
    std::condition_variable changed;
    std::deque<Task> tasks;
    std::size_t reserved = 0;
    bool stopping = false;

    void run();
  };

  std::size_t capacity_;
  std::shared_ptr<State> state_ = std::make_shared<State>();
  std::optional<Thread> thread_;
};

}  // namespace sluice::detail
