#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "store/asides.h"
#include "store/memory/expiring_map.h"

namespace sluice::detail {

/// The memory store's amendments. Twin of lua/amend.lua.
class AmendmentTables {
 public:
  /// Also appends what it adds to the journal to `journalled`.
  Amended amend(const Amend& amend, Micros now, std::vector<Amendment>& journalled);
  [[nodiscard]] SomeAmendments list(const ListAmendments& list) const;
  [[nodiscard]] SomeAmendments follow(const FollowJournal& follow) const;

 private:
  struct Entries {
    std::map<std::string, std::pair<Terms, std::string>> by_id;
    std::set<std::pair<Micros, std::string>> by_end;
  };

  [[nodiscard]] Amended::Verdict check(const Amend& amend, Micros now);
  /// Returns whether that made a difference.
  bool put(Amendment change, Micros now, std::vector<Amendment>& journalled);
  Entries& entries_of(Table table) { return tables_.at(static_cast<std::size_t>(table)); }

  std::array<Entries, kTables.size()> tables_;
  /// The amount of each credit, by its record.
  ExpiringMap<Amount> credited_;
  std::deque<Amendment> journal_;
  /// How many changes have left the front of the journal.
  std::size_t forgotten_ = 0;
};

}  // namespace sluice::detail
