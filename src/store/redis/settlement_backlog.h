#pragma once

#include <deque>
#include <functional>

#include "store/redis/net/event_loop.h"
#include "store/redis/protocol/call.h"

namespace sluice::detail {

/// Settlements that Redis did not answer, kept until it can be asked again.
class SettlementBacklog {
 public:
  static constexpr std::size_t kCapacity = 20'000;
  static constexpr Micros kKeptFor = 900 * kSecond;

  struct Hooks {
    std::function<bool(int slot)> reachable;
    std::function<void(OperationPtr, Completion)> send;
  };

  SettlementBacklog(EventLoop& loop, Hooks hooks) : alarm_(loop), hooks_(std::move(hooks)) {}

  /// False when there is no room.
  bool add(OperationPtr settlement, int slot);
  /// Sends those whose server is reachable.
  void retry();
  [[nodiscard]] std::size_t size() const { return waiting_.size() + being_sent_; }

 private:
  struct Item {
    OperationPtr operation;
    int slot = 0;
    Micros given_up_at = 0;
  };

  void keep(Item item);

  std::deque<Item> waiting_;
  std::size_t being_sent_ = 0;
  Alarm alarm_;
  Hooks hooks_;
};

}  // namespace sluice::detail
