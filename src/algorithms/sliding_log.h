#pragma once

#include <vector>

#include "algorithms/quota.h"

namespace sluice::detail {

/// One entry per admission. No operation reads more than a logarithmic number of them.
///
/// Running totals give the cost of any run of entries as first charged. Later corrections live in
/// a Fenwick tree over suffixes: entry s sums those to entries [s, s + lowest_bit(s)). A query
/// reads only newer entries and an update only older ones, so old entries can simply be dropped.
class SlidingLog {
 public:
  /// Past this many entries, those that cannot change an answer are dropped before they expire.
  /// This bounds a log that counts attempts under a flood.
  static constexpr std::int64_t kSurplusAfter = 1024;

  [[nodiscard]] Amount room(const Quota& quota, Micros now) const;
  [[nodiscard]] Micros room_at(const Quota& quota, Micros now, Amount need) const;
  [[nodiscard]] Micros idle_at(const Quota& quota, Micros now) const;
  [[nodiscard]] Micros expires_at(const Quota& quota) const;
  Mark charge(const Quota& quota, Micros now, Amount cost);
  void correct(const Quota& quota, Micros now, Mark mark, Amount delta);

 private:
  using Serial = std::int64_t;

  // The sums wrap around; their differences are still right.
  struct Entry {
    Micros time = 0;
    std::uint64_t charged_before = 0;
    std::uint64_t corrections = 0;
  };

  [[nodiscard]] std::size_t position(Serial serial) const {
    return static_cast<std::size_t>(serial - first_stored_);
  }
  [[nodiscard]] Serial end() const { return first_stored_ + std::ssize(entries_); }
  [[nodiscard]] Serial first_live(const Quota& quota, Micros now) const;
  [[nodiscard]] Amount cost_from(Serial serial) const;
  [[nodiscard]] Micros falls_to(const Quota& quota, Micros now, Amount level) const;
  void drop_before(Serial serial);

  std::vector<Entry> entries_;
  Serial first_stored_ = 1;
  Serial first_kept_ = 1;
  Serial last_corrected_ = 0;
  std::uint64_t charged_ = 0;
};

}  // namespace sluice::detail
