#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>

#include "store/upkeep/channel.h"
#include "store/upkeep/news.h"

namespace sluice::detail {

/// Repairs what a remote store's missing or late answers leave behind: it retries settlements,
/// cancels tickets that nobody received, and refunds charges whose reply came too late.
///
/// For the client's thread.
class Recovery {
 public:
  static constexpr std::size_t kCapacity = 20'000;
  static constexpr Micros kKeptFor = 900 * kSecond;

  Recovery(Channel& channel, News& news) : channel_(channel), news_(news) {}

  /// Sees each result just before its caller does. A settlement that it will retry becomes
  /// Status::queued.
  void on_answer(const OperationPtr& operation, Result& result);
  /// Sees the store's reply to a call that had already been given up on.
  void on_late_result(const Operation& operation, const Result& result);
  /// Sends a settlement that no caller waits for, and queues it if that fails.
  void settle(const OperationPtr& settlement);
  /// Sends the queued settlements whose servers are reachable.
  void retry();

  [[nodiscard]] bool has_queued(const Record& ticket) const { return queued_.contains(ticket.key); }
  [[nodiscard]] std::size_t backlog() const { return waiting_.size() + being_sent_; }

 private:
  struct Item {
    OperationPtr settlement;
    Micros given_up_at = 0;
    /// A caller's ticket may be one that another instance issued during the outage, and has yet to
    /// record. So it is tried this many more times if the store does not know it.
    int tries_if_unknown = 0;
    Micros not_before = 0;
  };

  /// False when the queue is full.
  bool enqueue(OperationPtr settlement, int tries_if_unknown = 0);
  void on_retried(Item item, const Result& result);
  void keep(Item item);
  void forget(const Item& item);

  Channel& channel_;
  News& news_;
  std::deque<Item> waiting_;
  std::size_t being_sent_ = 0;
  /// How many settlements of each ticket are waiting or being sent.
  absl::flat_hash_map<std::string, int> queued_;
  bool retry_is_due_ = false;
};

}  // namespace sluice::detail
