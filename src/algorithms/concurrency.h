#pragma once

#include <map>
#include <memory>
#include <utility>

#include "algorithms/quota.h"

namespace sluice::detail {

/// Leases on slots. Call `drop_expired` before anything else at a new time.
class Concurrency {
 public:
  /// A retry time looks this many leases ahead; beyond them it waits for the last.
  static constexpr int kLookAhead = 1024;

  void drop_expired(Micros now);

  [[nodiscard]] Amount room(const Quota& quota, Micros now) const;
  [[nodiscard]] Micros room_at(const Quota& quota, Micros now, Amount need) const;
  [[nodiscard]] Micros idle_at(const Quota& quota, Micros now) const;
  [[nodiscard]] Micros expires_at(const Quota& quota) const;
  Mark charge(const Quota& quota, Micros now, Amount cost);
  /// Any refund ends the lease.
  void correct(const Quota& quota, Micros now, Mark mark, Amount delta);

  [[nodiscard]] bool holds(Mark mark) const;
  /// 0 if there is no such lease.
  [[nodiscard]] Micros end_of(Mark mark) const;
  void renew(const Quota& quota, Micros now, Mark mark);

  /// One lease that stands for slots which are held through another store.
  [[nodiscard]] Amount held_elsewhere() const;
  void hold_elsewhere(Amount slots, Micros until);

 private:
  using LeaseId = std::pair<std::int64_t, std::int64_t>;

  static constexpr LeaseId kElsewhere{0, 0};

  struct Leases {
    std::map<std::pair<Micros, LeaseId>, Amount> cost_by_expiry;
    std::map<LeaseId, Micros> expiry;
  };

  void release(LeaseId lease);

  // On the heap, so that counters of the other algorithms stay small.
  std::unique_ptr<Leases> leases_ = std::make_unique<Leases>();
  Amount held_ = 0;
  std::int64_t last_serial_ = 0;
};

}  // namespace sluice::detail
