#pragma once

#include <memory>

#include "algorithms/summary.h"
#include "module/clock.h"
#include "module/key.h"

namespace sluice::module {

/// Where one counter is kept, and under which numbers.
struct Place {
  Key& key;
  detail::Quota quota;
  Time time;
};

/// A log or a set of leases, read from and written to its sorted set as needed.
class StoredSet {
 public:
  virtual ~StoredSet() = default;

  [[nodiscard]] virtual detail::Summary summary() const = 0;
  /// Now, if there is room already.
  [[nodiscard]] virtual detail::Micros room_at(detail::Amount need) const = 0;
  virtual void charge(detail::Amount cost, std::int64_t times) = 0;

  // These two return false if a lease was lost.
  virtual bool correct(detail::Mark mark, detail::Amount delta) = 0;
  virtual bool renew(detail::Mark /*mark*/, detail::Amount /*cost*/) { return true; }
  /// When a lease runs out; 0 if there is no such lease.
  [[nodiscard]] virtual detail::Micros end_of(detail::Mark /*mark*/,
                                              detail::Amount /*cost*/) const {
    return 0;
  }
};

// Both throw EntryError.
std::unique_ptr<StoredSet> open_log(const Place& place);
std::unique_ptr<StoredSet> open_leases(const Place& place);

}  // namespace sluice::module
