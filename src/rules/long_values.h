#pragma once

#include <absl/container/flat_hash_map.h>

#include <atomic>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

namespace sluice::detail {

/// A key has only a digest of values that are long. This remembers the values behind recent
/// digests, so that an operator can be shown whose key it is. Thread-safe.
class LongValues {
 public:
  /// The one that `shorten_key_values` tells. A digest means the same in every rule and limiter.
  static LongValues& of_process();

  /// Until then it keeps nothing, since only the server shows keys.
  void start_remembering() { is_remembering_ = true; }
  /// `values` are escaped and joined as in a key. `digest` starts with its #.
  void note(std::string_view digest, std::string_view values);
  [[nodiscard]] std::optional<std::string> find(const std::string& digest) const;

 private:
  static constexpr std::size_t kMostBytes = 2048;
  static constexpr std::size_t kMostInAGeneration = 4096;

  std::atomic<bool> is_remembering_ = false;
  mutable std::mutex mutex_;
  /// When the present generation is full it replaces the earlier, so keys in use stay.
  absl::flat_hash_map<std::string, std::string> present_;
  absl::flat_hash_map<std::string, std::string> earlier_;
};

}  // namespace sluice::detail
