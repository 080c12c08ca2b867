#include "store/redis/net/event_loop.h"

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

namespace sluice::detail {

namespace asio = boost::asio;

EventLoop::EventLoop() : context_(std::make_unique<asio::io_context>(1)) {}
EventLoop::~EventLoop() = default;

void EventLoop::run() {
  const auto work = asio::make_work_guard(*context_);
  context_->run();
}

void EventLoop::stop() { context_->stop(); }

void EventLoop::post(std::function<void()> action) { asio::post(*context_, std::move(action)); }

void EventLoop::post_after(Micros delay, std::function<void()> action) {
  if (delay <= 0) {
    post(std::move(action));
    return;
  }
  const auto timer =
      std::make_shared<asio::steady_timer>(*context_, std::chrono::microseconds(delay));
  timer->async_wait([timer, action = std::move(action)](
                        const boost::system::error_code& /*error*/) { action(); });
}

struct Alarm::State {
  explicit State(asio::io_context& context) : timer(context) {}

  asio::steady_timer timer;
  std::function<void()> action;
  // Asio cannot cancel a wait that has already fired, so each one checks that it is the latest.
  std::uint64_t generation = 0;
};

Alarm::Alarm(EventLoop& loop) : state_(std::make_shared<State>(loop.context())) {}

void Alarm::after(Micros delay, std::function<void()> action) {
  state_->action = std::move(action);
  state_->timer.expires_after(std::chrono::microseconds(delay));
  state_->timer.async_wait([weak = std::weak_ptr(state_), generation = ++state_->generation](
                               const boost::system::error_code& /*error*/) {
    const std::shared_ptr<State> state = weak.lock();
    if (state && state->generation == generation) std::exchange(state->action, nullptr)();
  });
}

bool Alarm::is_set() const { return state_->action != nullptr; }

}  // namespace sluice::detail
