#pragma once

#include <mutex>

#include "limiter/decide/context.h"
#include "store/memory/memory_backend.h"

namespace sluice::detail {

struct Sighting;

/// The counters that stand in for the store's during an outage. Each has this instance's share of
/// the limit, and starts from this instance's share of what the store last said was left.
/// Thread-safe.
class LocalCounters {
 public:
  explicit LocalCounters(const Context& context);

  [[nodiscard]] MemoryBackend& memory() { return memory_; }

  /// Gives each check this instance's share of its quota. One that is let through becomes a shadow.
  [[nodiscard]] Checks localised(Checks checks) const;
  /// Brings the counters and blocks in line with what the store has said since they were last used.
  /// A check that is let through is still denied by a block that the store reported.
  void refresh(const Checks& real, Checks& local);

 private:
  /// Which sighting a counter was started from, and how much of its corrections it has.
  struct Start {
    Micros seen_at = 0;
    Amount seen_used = 0;
    Amount corrections = 0;
  };

  [[nodiscard]] Amount share_of(Amount whole) const;
  [[nodiscard]] bool was_seen_blocked(const Check& real) const;
  void refresh(const Check& real, const Check& local);
  /// Starts the local limit in force from the store's. Returns it as it started.
  Amount follow_limit(const Check& real, const Check& local);
  /// False if there is no room for the counter. `change` is set if it has started from this
  /// sighting.
  bool follow_counter(const Check& real, const Check& local, const Sighting& seen,
                      std::optional<Amount> change, Amount limit_in_force);
  /// What must count as used locally to leave a share of what the store has left.
  [[nodiscard]] Amount local_use(const Quota& real, const Quota& local, Amount used) const;

  const Context& context_;
  MemoryBackend memory_;
  std::mutex mutex_;
  ExpiringMap<Start> starts_;
  /// When the lowered limits that were started from were seen.
  ExpiringMap<Micros> lowered_at_;
};

}  // namespace sluice::detail
