#pragma once

#include <absl/hash/hash.h>

#include <vector>

#include "store/operation.h"

namespace sluice::detail {

/// The charges of the tickets that this instance got from the store, and until when a refund of
/// each is sure to count there. It forgets some when it is crowded, and those are taken not to
/// count.
class OpenCharges {
 public:
  void add(const Record& ticket, const Check& check, Micros until) {
    entries_.resize(kSize);
    const std::size_t hash = hash_of(ticket, check);
    entries_[hash % kSize] = {.hash = hash, .until = until};
  }

  /// Whether a refund would count now.
  [[nodiscard]] bool has(const Record& ticket, const Check& check, Micros now) const {
    const std::size_t hash = hash_of(ticket, check);
    return !entries_.empty() && entries_[hash % kSize].hash == hash &&
           now < entries_[hash % kSize].until;
  }

  /// The same, but it will not a second time.
  bool take(const Record& ticket, const Check& check, Micros now) {
    if (!has(ticket, check, now)) return false;
    entries_[hash_of(ticket, check) % kSize].until = 0;
    return true;
  }

 private:
  static constexpr std::size_t kSize = 65'536;

  struct Entry {
    std::size_t hash = 0;
    Micros until = 0;
  };

  static std::size_t hash_of(const Record& ticket, const Check& check) {
    return absl::HashOf(ticket.key, check.key);
  }

  std::vector<Entry> entries_;
};

}  // namespace sluice::detail
