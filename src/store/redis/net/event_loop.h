#pragma once

#include <functional>
#include <memory>

#include "algorithms/arithmetic.h"

namespace boost::asio {
class io_context;
}

// Asio behind a small interface, so that few files pay for compiling it.
namespace sluice::detail {

class EventLoop {
 public:
  EventLoop();
  ~EventLoop();

  /// Returns after `stop`.
  void run();
  void stop();
  /// These two are the only methods for other threads.
  void post(std::function<void()> action);
  void post_after(Micros delay, std::function<void()> action);
  [[nodiscard]] boost::asio::io_context& context() { return *context_; }

 private:
  std::unique_ptr<boost::asio::io_context> context_;
};

/// Runs one action later. Setting it again, or destroying it, cancels the earlier action.
class Alarm {
 public:
  explicit Alarm(EventLoop& loop);

  void after(Micros delay, std::function<void()> action);
  [[nodiscard]] bool is_set() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace sluice::detail
