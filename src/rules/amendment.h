#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "algorithms/arithmetic.h"

namespace sluice::detail {

/// The kinds of amendment. The values are stored in Redis.
enum class Table : std::uint8_t { overrides, credits, bans };
inline constexpr std::array kTables = {Table::overrides, Table::credits, Table::bans};

/// What a decision needs to know of an amendment.
struct Terms {
  /// An override's limit, or the sum of a period's credits.
  Amount amount = 0;
  /// Negative if none was given.
  Amount burst = -1;
  /// On the store's clock; 0 for never.
  Micros ends = 0;

  [[nodiscard]] bool has_ended(Micros now) const { return ends != 0 && ends <= now; }
  bool operator==(const Terms&) const = default;
};

/// A change to the rules that is kept in the store: an override, a credit or a ban.
struct Amendment {
  /// Stands between the parts of an id. No escaped text has it.
  static constexpr char kSeparator = ' ';

  Table table = Table::overrides;
  /// An override's is its rule's scope and the values in its counter's key. A credit's has the
  /// key's stem in place of the scope. A ban's has one part for each attribute, in order of name.
  std::string id;
  /// It takes the amendment with this id away.
  bool removes = false;
  Terms terms;
  /// What only a listing needs: the attributes, and a note.
  std::string details;

  bool operator==(const Amendment&) const = default;
};

}  // namespace sluice::detail
