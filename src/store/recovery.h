#pragma once

#include <deque>
#include <functional>

#include "store/backend.h"

namespace sluice::detail {

/// Repairs what a remote store's missing or late answers leave behind: it retries settlements,
/// cancels tickets that nobody received, and refunds charges whose reply came too late.
///
/// It does no I/O of its own, and is for one thread.
class Recovery {
 public:
  static constexpr std::size_t kCapacity = 20'000;
  static constexpr Micros kKeptFor = 900 * kSecond;

  struct Hooks {
    std::function<Micros()> now;
    /// Must call `retry` after this delay.
    std::function<void(Micros delay)> retry_after;
    /// Whether a call to this partition would be sent, rather than fail at once.
    std::function<bool(int partition)> reachable;
    /// Sends an operation without reporting it back to `on_answer`.
    std::function<void(OperationPtr, Completion)> send;
  };

  explicit Recovery(Hooks hooks) : hooks_(std::move(hooks)) {}

  /// Sees each result just before its caller does. A settlement that it will retry becomes
  /// Status::queued.
  void on_answer(const OperationPtr& operation, int partition, Result& result);
  /// Sees the store's reply to a call that had already been answered as unavailable.
  void on_late_result(const Operation& operation, const Result& result) const;
  /// Sends the queued settlements whose partitions are reachable.
  void retry();
  [[nodiscard]] std::size_t backlog() const { return waiting_.size() + being_sent_; }

 private:
  struct Item {
    OperationPtr settlement;
    int partition = 0;
    Micros given_up_at = 0;
  };

  /// False when the queue is full.
  bool enqueue(OperationPtr settlement, int partition);
  void keep(Item item);

  Hooks hooks_;
  std::deque<Item> waiting_;
  std::size_t being_sent_ = 0;
  bool retry_is_due_ = false;
};

}  // namespace sluice::detail
