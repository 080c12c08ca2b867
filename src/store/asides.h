#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "rules/amendment.h"

// The verbs that use no counter. Each is a command of its own, outside the batches, and so works
// beside any release's module. All are safe to repeat.
namespace sluice::detail {

/// A small key that describes a request rather than counting it.
struct Record {
  std::string key;
  Micros lifetime = 0;
};

/// Adds the keys of counters that got quota back to a list that all instances share, and reads what
/// others have added. The list exists, and takes news, only while some instance listens.
struct TradeNews {
  Record list;
  std::vector<std::string> freed;
  bool listening = false;
  /// HeardNews::last of the trade before. Without it, no keys are read.
  std::optional<std::int64_t> after;
};

struct HeardNews {
  bool had_listeners = false;
  std::int64_t last = 0;
  std::vector<std::string> freed;
};

/// Changes one table of amendments, all or nothing, and adds each change to the journal. It first
/// removes some amendments that have ended.
struct Amend {
  static constexpr std::size_t kMostChanges = 250;

  Table table = Table::overrides;
  /// No two have the same id.
  std::vector<Amendment> changes;
  /// The most entries that the table may have.
  std::size_t cap = 0;
  /// For a credit, which is added to what is there unless this record says that it has been.
  std::optional<Record> once;
};

struct Amended {
  /// The values are those of lua/amend.lua. Only `done` changed anything.
  enum class Verdict : std::uint8_t { done, full, repeated, other_amount, period_over };

  Verdict verdict = Verdict::done;
  /// The places of the changes that made a difference.
  std::vector<std::size_t> changed;
  /// How many ended amendments were removed.
  std::size_t swept = 0;
};

/// Reads some of a table, in order of id.
struct ListAmendments {
  Table table = Table::overrides;
  /// The id before the first one wanted; empty for the start.
  std::string after;
};

/// Reads some of the journal of changes.
struct FollowJournal {
  /// SomeAmendments::place of the read before. Without it, only the end is looked up.
  std::string after;
};

struct SomeAmendments {
  /// From the journal, they have no details.
  std::vector<Amendment> items;
  /// What to give as `after` to go on. Empty for a journal that has nothing yet.
  std::string place;
  bool has_more = false;
  /// The journal does not go on from the place given, so the tables must be read anew.
  bool is_lost = false;
};

/// Finds some of the keys whose hash tag is followed by `prefix`, on one server.
struct ScanKeys {
  /// Starts at the server that has Cluster slot 0.
  struct Place {
    /// A hash tag in one of the server's slots.
    std::string server = "{06S}";
    std::uint64_t cursor = 0;
  };

  /// Escaped text.
  std::string prefix;
  Place place;
};

struct SomeKeys {
  std::vector<std::string> keys;
  /// Nothing after the last server.
  std::optional<ScanKeys::Place> next;
};

using Aside = std::variant<TradeNews, Amend, ListAmendments, FollowJournal, ScanKeys>;
using AsideAnswer = std::variant<HeardNews, Amended, SomeAmendments, SomeKeys>;

/// The journal's key. Those of the tables have the same hash tag.
const std::string& journal_key();

}  // namespace sluice::detail
