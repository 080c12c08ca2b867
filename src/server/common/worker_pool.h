#pragma once

#include <absl/functional/any_invocable.h>

#include <condition_variable>
#include <deque>
#include <list>
#include <mutex>

#include "support/thread.h"

namespace sluice::server {

/// A few threads for work that blocks, with a bounded queue. Thread-safe.
class WorkerPool {
 public:
  using Task = absl::AnyInvocable<void()>;

  WorkerPool(std::size_t threads, std::size_t most_waiting);
  /// Waits for the tasks that are running, and drops the others.
  ~WorkerPool();

  /// False if too many are waiting. A task must not throw.
  [[nodiscard]] bool submit(Task task);

 private:
  /// Empty when it is time to stop.
  Task next_task();

  std::size_t most_waiting_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Task> waiting_;
  bool stopping_ = false;
  std::list<detail::Thread> threads_;
};

}  // namespace sluice::server
