#pragma once

#include <mutex>

#include "limiter/decide/context.h"
#include "store/memory/memory_backend.h"

namespace sluice::detail {

/// The counters that stand in for the store's during an outage. Each has this instance's share of
/// the limit, and starts from this instance's share of what the store last said was left.
/// Thread-safe.
class LocalCounters {
 public:
  explicit LocalCounters(const Context& context);

  [[nodiscard]] MemoryBackend& memory() { return memory_; }

  /// Gives each check this instance's share of its quota. One that is let through becomes a shadow.
  [[nodiscard]] Checks localised(Checks checks) const;
  /// Brings the counters in line with what the store has said since they were last used.
  void refresh(const Checks& real, const Checks& local);

 private:
  /// Which sighting a counter was started from, and how much of its corrections it has.
  struct Start {
    Micros seen_at = 0;
    Amount seen_used = 0;
    Amount corrections = 0;
  };

  [[nodiscard]] Amount share_of(Amount whole) const;
  void refresh(const Check& real, const Check& local);
  /// What must count as used locally to leave a share of what the store has left.
  [[nodiscard]] Amount local_use(const Quota& real, const Quota& local, Amount used) const;

  const Context& context_;
  MemoryBackend memory_;
  std::mutex mutex_;
  ExpiringMap<Start> starts_;
};

}  // namespace sluice::detail
