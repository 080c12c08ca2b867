#pragma once

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

namespace sluice::detail {

/// The most frequent keys of a stream, in bounded memory (Misra and Gries). Counts are exact up to
/// `capacity` different keys. Beyond that they are low, by at most the total over the capacity.
class TopKeys {
 public:
  using Entry = std::pair<std::string, std::int64_t>;

  explicit TopKeys(std::size_t capacity) : capacity_(capacity) {}

  void add(const std::string& key) {
    if (const auto found = counts_.find(key); found != counts_.end()) {
      ++found->second;
    } else if (counts_.size() < capacity_) {
      counts_.emplace(key, 1);
    } else {
      exact_ = false;
      absl::erase_if(counts_, [](auto& entry) { return --entry.second == 0; });
    }
  }

  /// Adds the other's counts. The result may hold more than its capacity.
  void merge(const TopKeys& other) {
    for (const auto& [key, count] : other.counts_) counts_[key] += count;
  }

  [[nodiscard]] bool exact() const { return exact_; }

  [[nodiscard]] std::vector<Entry> top(std::size_t count) const {
    std::vector<Entry> entries(std::min(count, counts_.size()));
    std::partial_sort_copy(counts_.begin(), counts_.end(), entries.begin(), entries.end(),
                           [](const auto& a, const auto& b) {
                             return a.second != b.second ? a.second > b.second : a.first < b.first;
                           });
    return entries;
  }

 private:
  std::size_t capacity_;
  absl::flat_hash_map<std::string, std::int64_t> counts_;
  bool exact_ = true;
};

}  // namespace sluice::detail
