#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>
#include <absl/functional/function_ref.h>

#include <array>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "store/redis/protocol/call.h"

namespace sluice::detail {

/// Whether the operation reads or deletes the block of this one of its checks.
bool touches_block(const Operation& operation, const Check& check);

/// Calls that go to Redis as one run of the script.
///
/// Like requests share an entry as long as nothing between them touches their keys, so the results
/// are those of running the calls one at a time, in the order added.
///
/// A request that is likely to be denied may instead *follow* an entry on the same counters. It is
/// not sent. If the entry is denied, the reply shows the counters, and the follower is decided
/// against them; otherwise it has to be sent again. So a flood of denials costs Redis one entry in
/// a batch.
class Batch {
 public:
  /// One operation, asked by one or more calls.
  struct Entry {
    absl::InlinedVector<CallPtr, 1> calls;
    std::vector<CallPtr> followers;
    /// Set if its call follows that entry, and has an id. Redis only looks the id up.
    std::optional<std::size_t> leader;
    bool leads_ids = false;

    [[nodiscard]] const Operation& operation() const { return *calls.front()->operation; }
    /// The check of a lone request that one string counter either admits and charges, or denies.
    /// Null for any other entry.
    [[nodiscard]] const Check* simple_check() const;
  };
  using Keys = absl::InlinedVector<std::string_view, 4>;

  /// About how many simple checks fit, which keeps one run to a few hundred microseconds.
  static constexpr int kCapacity = 128;

  /// Asked about a call that could follow, with the number of entries that its counters have so
  /// far.
  using ShouldFollow = absl::FunctionRef<bool(const Call&, int entries)>;

  /// Returns whether the call follows, and so cannot change anything.
  bool add(CallPtr call, ShouldFollow should_follow);
  [[nodiscard]] bool full() const { return weight_ >= kCapacity || calls_ >= kMostCalls; }
  /// The work of running it and of reading its reply, in simple checks.
  [[nodiscard]] int weight() const {
    return calls_ == 0 ? 0 : kStartWeight + weight_ + (calls_ / 16);
  }
  [[nodiscard]] std::size_t calls() const { return static_cast<std::size_t>(calls_); }
  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }
  /// Whether its calls are in several Cluster slots.
  [[nodiscard]] bool crosses_slots() const { return crosses_slots_; }

  [[nodiscard]] const Keys& string_keys() const { return string_keys_; }
  [[nodiscard]] const Keys& sorted_set_keys() const { return sorted_set_keys_; }
  /// Its place among the strings, counted from 1, or minus its place among the sorted sets.
  [[nodiscard]] int key_number(std::string_view key) const { return keys_.at(key).number; }
  [[nodiscard]] int block_number(const Check& check) const;
  /// For a shared check, in the order of SharedState::Part. 0 for a key that it does not have.
  [[nodiscard]] std::array<int, 3> shared_numbers(const Check& check) const;

 private:
  /// The module takes no more like requests in one entry.
  static constexpr int kMostCalls = 1024;
  static constexpr int kStartWeight = 3;

  struct Key {
    int number = 0;
    std::size_t last_entry = 0;
    int entries = 0;
  };

  /// The first key of an Acquire, if its counters and no others were all last used by one entry.
  [[nodiscard]] const Key* key_of_like_entry(const Operation& operation) const;
  void follow(std::size_t leader, CallPtr call);
  void add_entry(CallPtr call);
  void use_key(const std::string& key, bool sorted_set);
  void use_side_key(std::string key);

  std::vector<Entry> entries_;
  absl::flat_hash_map<std::string_view, Key> keys_;
  /// Of blocks and of shared counters' state. The other keys belong to the operations.
  std::vector<std::unique_ptr<const std::string>> side_keys_;
  Keys string_keys_;
  Keys sorted_set_keys_;
  int weight_ = 0;
  int calls_ = 0;
  int first_slot_ = 0;
  bool crosses_slots_ = false;
};

}  // namespace sluice::detail
