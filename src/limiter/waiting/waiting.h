#pragma once

#include "limiter/decide/stage.h"
#include "limiter/waiting/waiting_room.h"
#include "store/upkeep/news.h"

namespace sluice::detail {

/// Holds a request until it may start. It waits out denials for up to `max_wait`, and then holds an
/// admission until its turn in a leaky bucket. A caller that gives up gets its charges back.
class Waiting final : public Stage {
 public:
  /// `on_freed_elsewhere` hears of the counters that got quota back through other instances.
  Waiting(const Context& context, Stage& next,
          std::function<void(const std::string&)> on_freed_elsewhere);

  void on_refund(const std::string& key) override;
  void on_reset(const Check& check) override { on_refund(check.key); }

  /// Answers every waiter with shutting_down, and lets nobody wait from now on.
  void close() { room_.close(); }
  [[nodiscard]] std::size_t waiters() { return room_.size(); }

 private:
  class Wait;

  [[nodiscard]] bool is_needed_for(const Request& request) const override;
  void handle(Request&& request, VerdictDone&& done) override;

  /// Keeps a request from passing the earlier waiters of its own member. Null is a newcomer.
  void yield_to_own_member(Checks& checks, const WaitingRoom::Waiter* waiter);
  /// How long a request that this check denied waits before it asks again.
  Micros pause_after(const Check& check, const Outcome& outcome, Micros waited);
  /// How long a request that a lease denied may go without asking again.
  Micros poll_interval(Micros waited);
  void listen_for_news();

  const Context& context_;
  WaitingRoom room_{context_.clock, context_.settings.max_waiters};
  News::Listener listener_;
};

}  // namespace sluice::detail
