#pragma once

#include <algorithm>
#include <cstdint>

#include "algorithms/quota.h"

namespace sluice::detail {

/// Counts a log's entries from 1, without gaps.
using Serial = std::int64_t;

/// Sums wrap around here, where Lua's doubles are still exact. Their differences stay right.
inline constexpr std::int64_t kSumMask = (std::int64_t{1} << 52) - 1;

struct LogEntry {
  Micros time = 0;
  std::int64_t charged_before = 0;
  std::int64_t corrections = 0;
};

/// The first of [first, end) that meets a condition which, once met, stays met; else `end`.
/// It gallops from the front, where the answer usually is.
template <typename Condition>
Serial first_where(Serial first, Serial end, Condition met) {
  for (std::int64_t step = 1; first < end; step *= 2) {
    const Serial probe = first + std::min(step - 1, (end - first) / 2);
    if (met(probe)) {
      end = probe;
      step /= 2;
    } else {
      first = probe + 1;
    }
  }
  return end;
}

/// One entry per admission. No operation reads more than a logarithmic number of them.
///
/// Running totals give the cost of any run of entries as first charged. Later corrections live in
/// a Fenwick tree over suffixes: entry s sums those to entries [s, s + lowest_bit(s)). A query
/// reads only newer entries and an update only older ones, so old entries can simply be dropped.
///
/// `Entries` keeps them: in memory as LogEntries does, or in a Redis sorted set.
template <typename Entries>
class BasicSlidingLog {
 public:
  /// Past this many entries, those that cannot change an answer are dropped before they expire.
  /// This bounds a log that counts attempts under a flood.
  static constexpr std::int64_t kSurplusAfter = 1024;

  Entries entries;

  [[nodiscard]] Amount room(const Quota& quota, Micros now) const {
    return quota.limit - cost_from(first_live(quota, now));
  }

  [[nodiscard]] Micros room_at(const Quota& quota, Micros now, Amount need) const {
    return falls_to(quota, now, quota.limit - need);
  }

  [[nodiscard]] Micros idle_at(const Quota& quota, Micros now) const {
    return falls_to(quota, now, 0);
  }

  [[nodiscard]] Micros expires_at(const Quota& quota) const {
    return empty() ? 0 : entries.at(entries.end() - 1).time + quota.window;
  }

  /// Where the next charge goes. Entries stay in order of time when the clock steps back.
  [[nodiscard]] Mark next_mark(Micros now) const {
    return {.at = empty() ? now : std::max(now, entries.at(entries.end() - 1).time),
            .serial = entries.end()};
  }

  Mark charge(const Quota& quota, Micros now, Amount cost) {
    const Mark mark = next_mark(now);
    Serial first = first_live(quota, now);
    const Amount live = cost_from(first);
    if (live > quota.limit && entries.end() - first > kSurplusAfter &&
        cost_from(first + 1) > quota.limit) {
      ++first;
    }
    entries.drop_before(first);
    entries.append(mark.at, bounded_delta(cost, 0, live));
    return mark;
  }

  void correct(const Quota& quota, Micros now, Mark mark, Amount delta) {
    const Serial first = first_live(quota, now);
    if (mark.at == Mark::kLatest && cost_from(first) > 0) {
      mark.serial = last_to_leave(first, 0);
      mark.at = entries.at(mark.serial).time;
    }
    if (mark.serial < first || mark.serial >= entries.end() ||
        entries.at(mark.serial).time != mark.at) {
      if (delta > 0) charge(quota, now, delta);
      return;
    }
    const Amount own_cost = cost_from(mark.serial) - cost_from(mark.serial + 1);
    const Amount added = bounded_delta(delta, own_cost, cost_from(first));
    if (added == 0) return;
    if (mark.serial > entries.last_corrected()) entries.set_last_corrected(mark.serial);
    for (Serial serial = mark.serial; serial >= entries.first(); serial -= lowest_bit(serial)) {
      entries.set_corrections(serial, (entries.at(serial).corrections + added) & kSumMask);
    }
  }

 private:
  static Serial lowest_bit(Serial serial) { return serial & -serial; }

  [[nodiscard]] bool empty() const { return entries.first() == entries.end(); }

  [[nodiscard]] Serial first_live(const Quota& quota, Micros now) const {
    return entries.first_after(next_mark(now).at - quota.window);
  }

  [[nodiscard]] Amount cost_from(Serial serial) const {
    if (serial >= entries.end()) return 0;
    std::int64_t sum = entries.charged() - entries.at(serial).charged_before;
    for (; serial <= entries.last_corrected(); serial += lowest_bit(serial)) {
      sum += entries.at(serial).corrections;
    }
    return sum & kSumMask;
  }

  [[nodiscard]] Micros falls_to(const Quota& quota, Micros now, Amount level) const {
    const Serial first = first_live(quota, now);
    if (cost_from(first) <= level) return now;
    return entries.at(last_to_leave(first, level)).time + quota.window;
  }

  /// The entry whose going brings the live cost down to `level`.
  [[nodiscard]] Serial last_to_leave(Serial first, Amount level) const {
    const Serial newest = entries.end() - 1;
    if (cost_from(newest) > level) return newest;
    return first_where(first, newest,
                       [&](Serial serial) { return cost_from(serial + 1) <= level; });
  }
};

}  // namespace sluice::detail
