#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include <string>
#include <string_view>
#include <vector>

#include "store/redis/protocol/call.h"

namespace sluice::detail {

/// Calls that go to Redis as one run of the script. lua/batch.lua describes the encoding.
///
/// Like requests share an entry as long as nothing between them touches their keys, so the results
/// are those of running the calls one at a time, in the order added.
class Batch {
 public:
  /// One operation, asked by one or more calls.
  struct Entry {
    absl::InlinedVector<CallPtr, 1> calls;
    [[nodiscard]] const Operation& operation() const { return *calls.front()->operation; }
  };

  /// What the client knows of Redis's clock.
  struct Clock {
    Micros last_seen = 0;
    /// Redis's time is at least the steady time plus this.
    Micros offset = 0;
  };

  /// About how many simple checks fit, which keeps one run to a few hundred microseconds.
  static constexpr int kCapacity = 128;

  void add(CallPtr call);
  [[nodiscard]] bool full() const { return weight_ >= kCapacity; }
  [[nodiscard]] std::size_t calls() const { return calls_; }
  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }

  /// `verb` and `script` are EVAL and the source, EVALSHA and its hash, or the module's command and
  /// its version.
  [[nodiscard]] std::string to_command(std::string_view verb, std::string_view script,
                                       std::string_view key_prefix, Clock clock) const;

 private:
  class Writer;
  struct Key {
    /// Its place among the strings, counted from 1, or minus its place among the sorted sets.
    int number = 0;
    std::size_t last_entry = 0;
  };

  [[nodiscard]] Entry* entry_to_join(const Operation& operation);
  void use_key(const std::string& key, bool sorted_set);

  std::vector<Entry> entries_;
  absl::flat_hash_map<std::string_view, Key> keys_;
  std::vector<std::string_view> string_keys_;
  std::vector<std::string_view> sorted_set_keys_;
  int weight_ = 0;
  std::size_t calls_ = 0;
};

}  // namespace sluice::detail
