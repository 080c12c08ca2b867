#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "store/upkeep/channel.h"

namespace sluice::detail {

/// Tells the other instances which counters got quota back through this one, and hears the same
/// from them while it has waiters. That takes one small call at a fixed rate, however many wait.
///
/// `listen` is for any thread, and the rest for the client's unless they say so.
class News {
 public:
  /// Called on the client's thread, with no lock held.
  struct Listener {
    /// It stops hearing news soon after this turns false.
    std::function<bool()> is_waiting;
    std::function<void(const std::string& key)> on_freed;
    /// Some news may have been missed.
    std::function<void()> on_gap;
  };

  explicit News(Channel& channel) : channel_(channel) {}

  /// Call it whenever a wait begins.
  void listen(const std::weak_ptr<Listener>& listener);
  /// False while it has listeners and cannot read the news. For any thread.
  [[nodiscard]] bool is_working() const { return is_working_; }
  /// Notes the counters that the operation gave quota back to.
  void on_answer(const Operation& operation, const Result& result);
  /// Sends what is noted without waiting for the next turn, before the client stops.
  void flush();

 private:
  using Listeners = std::vector<std::shared_ptr<Listener>>;
  struct Subscription {
    std::weak_ptr<Listener> listener;
    Micros last_waiting = 0;
  };

  /// Needs the lock.
  void start();
  void take_turn();
  /// Forgets those that are gone, or have had no waiters for a while.
  Listeners current_listeners();
  void trade(bool listening, std::function<void(Micros pause)> then);
  void hear(const HeardNews& news, bool had_place);

  Channel& channel_;
  std::mutex mutex_;
  std::vector<Subscription> subscriptions_;
  bool is_running_ = false;

  std::atomic<bool> is_working_ = true;
  /// When the first try to listen that has not yet been answered began.
  std::optional<Micros> deaf_since_;
  std::set<std::string> unsent_;
  std::int64_t last_heard_ = 0;
  std::optional<Micros> listened_at_;
};

}  // namespace sluice::detail
