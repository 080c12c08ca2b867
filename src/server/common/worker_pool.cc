#include "server/common/worker_pool.h"

namespace sluice::server {

WorkerPool::WorkerPool(std::size_t threads, std::size_t most_waiting)
    : most_waiting_(most_waiting) {
  while (threads_.size() < threads) {
    threads_.emplace_back("sluice-admin", detail::ThreadRole::user, [this] {
      while (Task task = next_task()) task();
    });
  }
}

WorkerPool::~WorkerPool() {
  const std::scoped_lock lock(mutex_);
  stopping_ = true;
  changed_.notify_all();
}

bool WorkerPool::submit(Task task) {
  const std::scoped_lock lock(mutex_);
  if (waiting_.size() >= most_waiting_) return false;
  waiting_.push_back(std::move(task));
  changed_.notify_one();
  return true;
}

WorkerPool::Task WorkerPool::next_task() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return stopping_ || !waiting_.empty(); });
  if (stopping_) return nullptr;
  Task task = std::move(waiting_.front());
  waiting_.pop_front();
  return task;
}

}  // namespace sluice::server
