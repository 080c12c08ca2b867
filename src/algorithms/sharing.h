#pragma once

#include <memory>
#include <optional>
#include <string>

#include "algorithms/quota.h"

// What `fair` and `adapt` add to a claim on a token bucket or on slots, and to its outcome.
namespace sluice::detail {

/// What the upstream said about a call. The kinds are sent to Redis by number.
struct Pushback {
  enum class Kind : std::uint8_t { none, running_low, throttled };
  static constexpr Micros kLongestPause = 300 * kSecond;

  Kind kind = Kind::none;
  Micros pause = 0;
};

struct Adapting {
  /// 0 stands for a hundredth of the rule's limit.
  Amount floor = 0;
  /// Ends the key of the limit in force, for a call that the upstream counts against an account of
  /// the end client's own.
  std::string account;
  /// Only in a settlement.
  Pushback pushback;
};

struct Membership {
  static constexpr std::int64_t kUsualWeight = 1000;
  static constexpr std::int64_t kMaxWeight = 1'000'000 * kUsualWeight;
  static constexpr std::int64_t kWholeCapacity = 10'000;
  static constexpr std::int64_t kMaxId = (std::int64_t{1} << 48) - 1;

  /// Ends the key of the member's record. Empty for the common member.
  std::string name;
  /// A hash of the name.
  std::int64_t id = 0;
  std::int64_t weight = kUsualWeight;
  /// Out of kWholeCapacity.
  std::int64_t headroom = 0;
  /// An earlier request of this member is waiting in this instance, so this one must not pass.
  bool yields = false;
};

struct Sharing {
  std::optional<Adapting> adapt;
  std::optional<Membership> fair;
};
using SharingPtr = std::shared_ptr<const Sharing>;

inline bool can_be_shared(Algorithm algorithm) {
  return algorithm == Algorithm::token_bucket || algorithm == Algorithm::concurrency;
}

/// Where a shared counter and one of its members stand.
struct Standing {
  /// The most waiting members that a counter remembers.
  static constexpr int kRemembered = 16;

  /// The rule's limit less the one in force, and the same for a bucket's burst.
  Amount withheld = 0;
  Amount burst_withheld = 0;
  /// The member's slots, or its cost in the last window.
  Amount member_used = 0;
  /// The member's part of all the active members' weight.
  float share = 0;
  /// How many of the remembered members have been served less.
  std::uint8_t place = 0;
  /// The upstream asked for a pause, and that has not ended.
  bool paused = false;

  [[nodiscard]] Quota in_force(Quota ceiling) const {
    ceiling.limit -= withheld;
    ceiling.depth -= burst_withheld;
    return ceiling;
  }
};

/// What one request must meet to pass a shared counter.
struct ShareTerms {
  /// The room that it needs: its own cost, and what it has to leave for others.
  Amount need = 0;
  /// It does not pass before this, whatever the room.
  Micros closed_until = 0;
  /// If it is denied, it must ask again within this time to keep its place. 0 if it need not.
  Micros longest_retry = 0;
  Standing standing;
};

}  // namespace sluice::detail
