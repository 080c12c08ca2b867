#pragma once

#include <future>
#include <memory>

#include "limiter/core.h"
#include "limiter/task_runner.h"

namespace sluice::detail {

/// The inside of a Limiter, which its copies share. When the last of them goes, this shuts the core
/// down. Tickets keep the core itself for as long as they need it.
class Engine {
 public:
  explicit Engine(std::shared_ptr<Core> core);
  ~Engine();

  [[nodiscard]] Core& core() const { return *core_; }
  [[nodiscard]] TaskRunner& tasks() { return *tasks_; }

 private:
  std::shared_ptr<Core> core_;
  /// See Context::calls.
  KeepAlive calls_;
  std::future<void> calls_ended_;
  std::unique_ptr<TaskRunner> tasks_;
};

}  // namespace sluice::detail
