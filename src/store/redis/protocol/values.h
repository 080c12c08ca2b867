#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "algorithms/counter.h"

// Counters as Redis holds and sends them. docs/format.md has the layouts.

namespace sluice::detail {

/// A value starts with the format version in the high four bits and its kind in the low four.
constexpr int tag_for(Algorithm algorithm) { return 0x10 | static_cast<int>(algorithm); }
inline constexpr char kOpenTicket = 0x18;
inline constexpr char kSettledTicket = 0x19;
inline constexpr char kAdmittedId = 0x1A;

inline constexpr Micros kLatestTime = Micros{1} << 53;

/// A counter as a call found it: its value, empty if it had none, or a sorted set's summary.
/// Nothing if the bytes are not that.
std::optional<Counter> read_view(const Quota& quota, std::string_view view);

/// For a counter in use, of a kind that `read_view` gives.
std::string write_view(const Counter& counter);

}  // namespace sluice::detail
