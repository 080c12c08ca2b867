#include "limiter/engine.h"

namespace sluice::detail {

Engine::Engine(std::shared_ptr<Core> core)
    : core_(std::move(core)),
      tasks_(std::make_unique<TaskRunner>(
          std::max<std::size_t>(1, core_->context().settings.max_waiters))) {
  auto ended = std::make_shared<std::promise<void>>();
  calls_ended_ = ended->get_future();
  calls_ = KeepAlive(core_.get(), [owner = core_, ended](const void* /*core*/) mutable {
    owner.reset();
    ended->set_value();
  });
  core_->context().owner = core_;
  core_->context().calls = calls_;
}

Engine::~Engine() {
  core_->waiting().close();
  tasks_.reset();
  core_->shut_down();
  calls_.reset();
  // Bounded, because a call in flight may be the very one whose callback is dropping the limiter.
  if (this_thread_role() != ThreadRole::events)
    calls_ended_.wait_for(std::chrono::microseconds(3 * core_->context().timeout));
}

}  // namespace sluice::detail
