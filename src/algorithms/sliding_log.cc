#include "algorithms/sliding_log.h"

namespace sluice::detail {
namespace {

std::int64_t lowest_bit(std::int64_t serial) { return serial & -serial; }

/// The first of [first, end) that meets a condition which, once met, stays met; else `end`.
/// It gallops from the front, where the answer usually is.
template <typename Condition>
std::int64_t first_where(std::int64_t first, std::int64_t end, Condition met) {
  for (std::int64_t step = 1; first < end; step *= 2) {
    const std::int64_t probe = first + std::min(step - 1, (end - first) / 2);
    if (met(probe)) {
      end = probe;
      step /= 2;
    } else {
      first = probe + 1;
    }
  }
  return end;
}

}  // namespace

SlidingLog::Serial SlidingLog::first_live(const Quota& quota, Micros now) const {
  return first_where(first_kept_, end(), [&](Serial serial) {
    return entries_[position(serial)].time + quota.window > now;
  });
}

Amount SlidingLog::cost_from(Serial serial) const {
  if (serial >= end()) return 0;
  std::uint64_t sum = charged_ - entries_[position(serial)].charged_before;
  for (; serial <= last_corrected_; serial += lowest_bit(serial)) {
    sum += entries_[position(serial)].corrections;
  }
  return static_cast<Amount>(sum);
}

Micros SlidingLog::falls_to(const Quota& quota, Micros now, Amount level) const {
  const Serial first = first_live(quota, now);
  if (cost_from(first) <= level) return now;
  if (cost_from(end() - 1) > level) return expires_at(quota);
  const Serial last_to_leave =
      first_where(first, end(), [&](Serial serial) { return cost_from(serial + 1) <= level; });
  return entries_[position(last_to_leave)].time + quota.window;
}

Amount SlidingLog::room(const Quota& quota, Micros now) const {
  return quota.limit - cost_from(first_live(quota, now));
}

Micros SlidingLog::room_at(const Quota& quota, Micros now, Amount need) const {
  return falls_to(quota, now, quota.limit - need);
}

Micros SlidingLog::idle_at(const Quota& quota, Micros now) const { return falls_to(quota, now, 0); }

Micros SlidingLog::expires_at(const Quota& quota) const {
  return entries_.empty() ? 0 : entries_.back().time + quota.window;
}

void SlidingLog::drop_before(Serial serial) {
  first_kept_ = serial;
  if (2 * position(serial) < entries_.size()) return;
  entries_.erase(entries_.begin(), entries_.begin() + (serial - first_stored_));
  first_stored_ = serial;
}

Mark SlidingLog::charge(const Quota& quota, Micros now, Amount cost) {
  const Micros time = entries_.empty() ? now : std::max(now, entries_.back().time);
  Serial first = first_live(quota, now);
  const Amount live = cost_from(first);
  if (live > quota.limit && end() - first > kSurplusAfter && cost_from(first + 1) > quota.limit) {
    ++first;
  }
  drop_before(first);
  entries_.push_back({.time = time, .charged_before = charged_});
  charged_ += static_cast<std::uint64_t>(bounded_delta(cost, 0, live));
  return {.at = time, .serial = end() - 1};
}

void SlidingLog::correct(const Quota& quota, Micros now, Mark mark, Amount delta) {
  const Serial first = first_live(quota, now);
  if (mark.serial < first || mark.serial >= end() ||
      entries_[position(mark.serial)].time != mark.at) {
    if (delta > 0) charge(quota, now, delta);
    return;
  }
  const Amount own_cost = cost_from(mark.serial) - cost_from(mark.serial + 1);
  const Amount added = bounded_delta(delta, own_cost, cost_from(first));
  for (Serial serial = mark.serial; serial >= first_kept_; serial -= lowest_bit(serial)) {
    entries_[position(serial)].corrections += static_cast<std::uint64_t>(added);
  }
  last_corrected_ = std::max(last_corrected_, mark.serial);
}

}  // namespace sluice::detail
