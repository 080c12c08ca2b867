#pragma once

#include <cstring>
#include <optional>
#include <string>
#include <string_view>

#include "algorithms/block.h"
#include "algorithms/counter.h"
#include "algorithms/sharing.h"

// Counters as Redis holds and sends them. docs/format.md has the layouts.

namespace sluice::detail {

/// A value starts with the format version in the high four bits and its kind in the low four.
constexpr int tag_for(Algorithm algorithm) { return 0x10 | static_cast<int>(algorithm); }
inline constexpr char kOpenTicket = 0x18;
inline constexpr char kSettledTicket = 0x19;
inline constexpr char kAdmittedId = 0x1A;
inline constexpr char kBlockTag = 0x1B;
inline constexpr char kShareTermsTag = 0x1F;

inline constexpr Micros kLatestTime = Micros{1} << 53;

/// A whole number that a double holds exactly, from its eight bytes; otherwise nothing.
inline std::optional<std::int64_t> read_double(std::string_view bytes) {
  double value = 0;
  if (bytes.size() < sizeof value) return std::nullopt;
  std::memcpy(&value, bytes.data(), sizeof value);
  constexpr auto kBound = static_cast<double>(kLatestTime);
  const bool in_range = value >= -kBound && value <= kBound;
  if (!in_range) return std::nullopt;
  const auto whole = static_cast<std::int64_t>(value);
  return static_cast<double>(whole) == value ? std::optional(whole) : std::nullopt;
}

/// A counter as a call found it: its value, empty if it had none, or a sorted set's summary.
/// Nothing if the bytes are not that.
std::optional<Counter> read_view(const Quota& quota, std::string_view view);

/// For a counter in use, of a kind that `read_view` gives.
std::string write_view(const Counter& counter);

/// Takes a shared counter's terms off the front of its view. Nothing, and no change, if it has
/// none.
std::optional<ShareTerms> take_terms(std::string_view& view);
std::string write_terms(const ShareTerms& terms);

/// As read_view and write_view, for a block.
std::optional<Block> read_block(std::string_view view);
std::string write_block(const Block& block);

}  // namespace sluice::detail
