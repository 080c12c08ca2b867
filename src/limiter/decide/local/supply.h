#pragma once

#include <mutex>

#include "limiter/decide/context.h"
#include "limiter/decide/local/local_key.h"

namespace sluice::detail {

using LocalKeyPtr = std::shared_ptr<LocalKey>;

/// Calls to the store, to be made once the local tier's lock is free.
class Errands {
 public:
  void add(absl::AnyInvocable<void()> errand) { errands_.push_back(std::move(errand)); }
  void run() {
    for (auto& errand : std::exchange(errands_, {})) errand();
  }

 private:
  std::vector<absl::AnyInvocable<void()>> errands_;
};

/// Fetches blocks of quota from the store for `prefetch`, and hands back what was not spent.
class Supply {
 public:
  /// `mutex` guards every LocalKey. The public functions are called with it held.
  Supply(const Context& context, std::mutex& mutex) : context_(context), mutex_(mutex) {}

  /// Orders a block if the key needs one. Returns whether one is now on its way.
  bool plan_refill(const LocalKeyPtr& key, Micros now, Errands& errands,
                   Micros wanted_by = INT64_MAX);
  void hand_back(LocalKey& key, const Stock::Blocks& blocks, Errands& errands) const;
  /// From now on, a block that arrives is handed back at once.
  void close() { closed_ = true; }

 private:
  struct Order {
    LocalKeyPtr key;
    std::uint64_t generation = 0;
    Micros asked = 0;
  };

  void on_refill(const Order& order, const Result& result);
  void add_block(const Order& order, Amount size, const Result& result, Errands& errands);
  /// Stops at the first waiter that is better served by the next refill.
  void release_waiters(LocalKey& key);
  void expire(LocalKey& key);

  const Context& context_;
  std::mutex& mutex_;
  bool closed_ = false;
};

}  // namespace sluice::detail
