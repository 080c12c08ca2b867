#pragma once

#include <bit>
#include <cstdint>
#include <string_view>

#include "algorithms/quota.h"

// What the client says to the script and the module, and what they answer. lua/program.lua has
// the layout.

namespace sluice::detail {

static_assert(std::endian::native == std::endian::little, "programs are little-endian doubles");

/// The module's command takes this version where EVALSHA takes the script's hash.
inline constexpr std::string_view kModuleCommand = "sluice.batch";
inline constexpr std::string_view kProtocolVersion = "1";
/// The same program, with keys in any slots of one cluster node. Redis does not route it by them.
inline constexpr std::string_view kCrossSlotVersion = "1x";
/// For a program with a verb after `acquire_each`. The module of release 0.1 refuses these, and the
/// client then uses its script.
inline constexpr std::string_view kSecondVersion = "2";
inline constexpr std::string_view kSecondCrossSlotVersion = "2x";

enum class WireVerb : std::uint8_t {
  acquire = 1,
  peek,
  decide_and_record,
  reset,
  settle,
  refund,
  renew,
  attend,
  /// Stands for one `acquire` on each of several slots.
  acquire_each,
  /// These two list some checks' blocks, and go on as `decide_and_record` and `settle`.
  decide_with_blocks,
  settle_and_clear,
  /// Lists the checks with `fair` or `adapt`, and goes on as any verb that has checks.
  shared,
};

/// What starts an entry's answer, unless that is a count.
enum WireVerdict : std::int8_t {
  kDone = 0,
  kLate = -1,
  kRepeated = -2,
  kLeaseLost = -3,
  kAlreadySettled = -4,
  kUnknownTicket = -5,
  /// Only for a refund. The module of release 0.1 answers kDone instead.
  kTurnKept = -6,
};

/// An entry's errors: a key holds something else, or the client should send it again.
inline constexpr std::string_view kForeign = "SLUICE_FOREIGN";
inline constexpr std::string_view kAgain = "SLUICE_AGAIN";
/// Only in a cross-slot batch: one of the entry's keys is out of reach here, so nothing of it ran.
inline constexpr std::string_view kElsewhere = "SLUICE_ELSEWHERE";

constexpr bool is_sorted_set(Algorithm algorithm) {
  return algorithm == Algorithm::sliding_log || algorithm == Algorithm::concurrency;
}

}  // namespace sluice::detail
