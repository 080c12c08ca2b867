#include "limiter/task_runner.h"

namespace sluice::detail {

TaskRunner::~TaskRunner() {
  const std::scoped_lock lock(state_->mutex);
  state_->stopping = true;
  state_->changed.notify_one();
}

std::function<void(TaskRunner::Task)> TaskRunner::reserve() {
  const std::scoped_lock lock(state_->mutex);
  if (state_->reserved >= capacity_) return nullptr;
  ++state_->reserved;
  if (!thread_)
    thread_.emplace("sluice-tasks", ThreadRole::tasks, [state = state_] { state->run(); });
  return [state = state_](Task task) {
    const std::scoped_lock adding(state->mutex);
    state->tasks.push_back(std::move(task));
    state->changed.notify_one();
  };
}

void TaskRunner::State::run() {
  std::unique_lock lock(mutex);
  while (true) {
    changed.wait(lock, [this] { return !tasks.empty() || (stopping && reserved == 0); });
    if (tasks.empty()) return;
    Task task = std::move(tasks.front());
    tasks.pop_front();
    --reserved;
    lock.unlock();
    task();
    task = nullptr;
    lock.lock();
  }
}

}  // namespace sluice::detail
