#pragma once

#include <array>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "algorithms/decide.h"
#include "store/redis/protocol/wire.h"

namespace sluice::module {

using detail::Amount;
using detail::Micros;

/// A place among the command's keys.
using KeyIndex = std::size_t;

struct Check {
  detail::Claim claim;
  KeyIndex key = 0;
  /// In a decision, set if the claim can block. In a settlement, if the key is to be cleared.
  std::optional<KeyIndex> block_key;
  /// For a shared claim, in the order of SharedState::Part.
  std::array<std::optional<KeyIndex>, 3> shared_keys;
  /// For a calendar window, the period that the client expects it to be in. Otherwise empty.
  detail::Period period;
  Amount actual = 0;
  detail::Mark mark;
};

struct Record {
  KeyIndex key = 0;
  Micros lifetime = 0;
};

struct Entry {
  detail::WireVerb verb = detail::WireVerb::peek;
  Micros deadline = 0;
  bool charging = false;
  /// How many like requests.
  std::int64_t count = 1;
  std::optional<Record> ticket;
  /// Or the list of instances.
  std::optional<Record> id;
  std::string_view note;
  std::size_t first_check = 0;
  std::size_t end_check = 0;
};

struct Program {
  std::vector<Entry> entries;
  std::vector<Check> checks;

  [[nodiscard]] std::span<Check> checks_of(const Entry& entry) {
    return std::span(checks).subspan(entry.first_check, entry.end_check - entry.first_check);
  }
};

/// Takes any bytes. Nothing unless every number is in range and the work is bounded.
std::optional<Program> read_program(std::string_view bytes, std::size_t key_count,
                                    std::span<const std::string_view> notes);

}  // namespace sluice::module
