#pragma once

#include <atomic>
#include <mutex>

#include "limiter/local_guards.h"
#include "limiter/local_key.h"
#include "limiter/transaction.h"

namespace sluice::detail {

/// Answers in this process what rules with `local` allow it to. Thread-safe.
class LocalTier {
 public:
  /// As detail::transact, for an acquire. Whatever the tier takes, it returns if the request is
  /// denied.
  void transact(const CorePtr& core, const OperationPtr& whole, VerdictDone done) {
    attempt(core, whole, std::move(done), true);
  }

  void forget_denial(const std::string& key);
  /// For a counter that was reset.
  void forget(const Check& check);
  /// Forgets every denial, and hands back all stock.
  void release(const CorePtr& core);

 private:
  static constexpr std::size_t kMaxKeys = 100'000;
  static constexpr std::size_t kMostWaiting = 32'768;

  using KeyPtr = std::shared_ptr<LocalKey>;
  /// What the tier makes of one check.
  struct Step {
    KeyPtr key;
    Outcome outcome;
    bool from_stock = false;
    Stock::Draw draw;
  };
  using Steps = absl::InlinedVector<Step, 1>;
  /// Calls to the store, which are made once the lock is free.
  using Errands = std::vector<absl::AnyInvocable<void()>>;

  void attempt(const CorePtr& core, const OperationPtr& whole, VerdictDone done, bool fresh);
  void ask_store(const CorePtr& core, const OperationPtr& whole, Steps steps, VerdictDone done);
  void learn(const Operation& whole, Steps& steps, const Verdict& verdict, Micros now);
  void refill(const CorePtr& core, const KeyPtr& key, Amount size, std::uint64_t generation);
  /// Stops at the first waiter that is better served by the next refill.
  void release_waiters(const Core& core, LocalKey& key);
  void expire(const CorePtr& core, const KeyPtr& key);

  // These need the lock.
  KeyPtr key_for(const Check& check, Micros now);
  Step examine(const Core& core, const Operation& whole, const Check& check, Micros now,
               bool fresh);
  bool plan_refill(const CorePtr& core, const KeyPtr& key, Micros now, Errands& errands,
                   Micros wanted_by = INT64_MAX);

  std::atomic<bool> used_ = false;
  std::mutex mutex_;
  ExpiringMap<KeyPtr> keys_;
  LocalGuards guards_{kMaxKeys};
};

}  // namespace sluice::detail
