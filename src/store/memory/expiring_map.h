#pragma once

#include <absl/container/node_hash_map.h>

#include <map>
#include <string>
#include <vector>

#include "algorithms/arithmetic.h"

namespace sluice::detail {

/// A map whose entries can be freed in order of expiry, each in logarithmic time.
template <typename Value>
class ExpiringMap {
  using Schedule = std::multimap<Micros, const std::string*>;

 public:
  struct Entry {
    Value value;
    Micros expires = 0;
    // May be earlier than `expires`: moving it at every write would cost more than looking twice.
    Schedule::iterator review;
    /// Where its key stands for `key_at`.
    std::size_t place = 0;
  };

  [[nodiscard]] std::size_t size() const { return entries_.size(); }

  /// Also finds entries that have expired but are not yet freed.
  Entry* find(const std::string& key) {
    const auto found = entries_.find(key);
    return found == entries_.end() ? nullptr : &found->second;
  }

  Entry* find_live(const std::string& key, Micros now) {
    Entry* entry = find(key);
    return entry != nullptr && entry->expires > now ? entry : nullptr;
  }

  void put(const std::string& key, Value value, Micros expires) {
    erase(key);
    auto& [stored_key, entry] = *entries_.emplace(key, Entry{std::move(value), expires, {}}).first;
    entry.review = schedule_.emplace_hint(schedule_.end(), expires, &stored_key);
    if (free_places_.empty()) {
      entry.place = keys_.size();
      keys_.push_back(&stored_key);
    } else {
      entry.place = free_places_.back();
      free_places_.pop_back();
      keys_[entry.place] = &stored_key;
    }
  }

  void set_expiry(Entry& entry, Micros expires) {
    entry.expires = expires;
    if (expires < entry.review->first) reschedule(entry);
  }

  void erase(const std::string& key) {
    const auto found = entries_.find(key);
    if (found == entries_.end()) return;
    schedule_.erase(found->second.review);
    keys_[found->second.place] = nullptr;
    free_places_.push_back(found->second.place);
    entries_.erase(found);
  }

  /// A key keeps its place for as long as it is there, so a walk over the places can pause at any
  /// of them. Null for a place that is free.
  [[nodiscard]] const std::string* key_at(std::size_t place) const { return keys_[place]; }
  [[nodiscard]] std::size_t places() const { return keys_.size(); }

  /// In an order that does not depend on hashing, so that a simulated run can be repeated.
  template <typename Visit>
  void for_each(Visit visit) {
    for (const auto& [due, key] : schedule_) visit(entries_.at(*key).value);
  }

  /// Looks at one entry that may have expired by `time`, and frees it if so. False if none may
  /// have.
  bool review_one(Micros time) {
    if (schedule_.empty() || schedule_.begin()->first > time) return false;
    const std::string& key = *schedule_.begin()->second;
    Entry& entry = entries_.at(key);
    if (entry.expires > entry.review->first) {
      reschedule(entry);
    } else {
      erase(key);
    }
    return true;
  }

 private:
  void reschedule(Entry& entry) {
    auto node = schedule_.extract(entry.review);
    node.key() = entry.expires;
    entry.review = schedule_.insert(std::move(node));
  }

  absl::node_hash_map<std::string, Entry> entries_;
  Schedule schedule_;
  std::vector<const std::string*> keys_;
  std::vector<std::size_t> free_places_;
};

}  // namespace sluice::detail
