#pragma once

#include <vector>

#include "algorithms/sliding_log.h"

namespace sluice::detail {

/// The entries of a sliding log, in memory. They have the serials [first, end).
class LogEntries {
 public:
  [[nodiscard]] Serial first() const { return first_kept_; }
  [[nodiscard]] Serial end() const { return first_stored_ + std::ssize(entries_); }
  [[nodiscard]] const LogEntry& at(Serial serial) const { return entries_[position(serial)]; }
  /// The running total after the newest entry.
  [[nodiscard]] std::int64_t charged() const { return charged_; }
  [[nodiscard]] Serial last_corrected() const { return last_corrected_; }

  [[nodiscard]] Serial first_after(Micros time) const {
    return first_where(first(), end(), [&](Serial serial) { return at(serial).time > time; });
  }

  void drop_before(Serial serial) {
    first_kept_ = serial;
    if (2 * position(serial) < entries_.size()) return;
    entries_.erase(entries_.begin(), entries_.begin() + (serial - first_stored_));
    first_stored_ = serial;
  }

  void append(Micros time, Amount cost) {
    entries_.push_back({.time = time, .charged_before = charged_});
    charged_ = (charged_ + cost) & kSumMask;
  }

  void set_last_corrected(Serial serial) { last_corrected_ = serial; }
  void set_corrections(Serial serial, std::int64_t sum) {
    entries_[position(serial)].corrections = sum;
  }

 private:
  [[nodiscard]] std::size_t position(Serial serial) const {
    return static_cast<std::size_t>(serial - first_stored_);
  }

  std::vector<LogEntry> entries_;
  Serial first_stored_ = 1;
  Serial first_kept_ = 1;
  Serial last_corrected_ = 0;
  std::int64_t charged_ = 0;
};

using SlidingLog = BasicSlidingLog<LogEntries>;

}  // namespace sluice::detail
