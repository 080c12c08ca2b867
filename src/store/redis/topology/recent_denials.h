#pragma once

#include <array>

#include "store/key_hash.h"

namespace sluice::detail {

/// A guess at which requests Redis will deny: those whose counters it denied lately. A wrong guess
/// costs a round trip, and never changes an answer.
class RecentDenials {
 public:
  void note(const Checks& checks, Micros now) {
    const std::size_t hash = keys_hash(checks);
    entries_[hash % kSize] = {.hash = hash, .until = now + kSecond};
  }
  void forget(const Checks& checks) { entries_[keys_hash(checks) % kSize] = {}; }

  [[nodiscard]] bool has(const Checks& checks, Micros now) const {
    const std::size_t hash = keys_hash(checks);
    const Entry& entry = entries_[hash % kSize];
    return entry.hash == hash && now < entry.until;
  }

 private:
  static constexpr std::size_t kSize = 1024;

  struct Entry {
    std::size_t hash = 0;
    Micros until = 0;
  };

  std::array<Entry, kSize> entries_{};
};

}  // namespace sluice::detail
