#pragma once

#include <array>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "store/memory/expiring_map.h"
#include "store/operation.h"
#include "store/upkeep/open_charges.h"

namespace sluice::detail {

/// What a remote store last said of one counter, with this instance's settlements since.
struct Sighting {
  Micros at = 0;
  Amount used = 0;
  /// When nothing will be in use any more.
  Micros idle_at = 0;
  /// From a denial: this much of `used` leaves by that time.
  Amount freed_by_retry = 0;
  Micros retry_at = 0;
  /// The part of `used` that settlements have added since, or if negative taken off.
  Amount corrections = 0;
  /// False if the store may have answered before it had this instance's latest local admissions.
  /// Such a sighting may lower what an outage admits, but must not raise it.
  bool is_complete = true;
  /// Unless 0, the key is blocked until `idle_at`, and this is Block::count.
  std::uint8_t blocks = 0;
};

/// What a remote store last said of a limit that it has lowered or paused.
struct LoweredLimit {
  Micros at = 0;
  Amount limit = 0;
  Amount burst = 0;
  Micros paused_until = 0;
};

/// The sightings of the counters that matter most, for an outage to start from. When the table is
/// full it keeps those that are nearest their limits, so a spray of new keys cannot push a spent
/// one out. Thread-safe.
class LastSeen {
 public:
  /// Takes any result. A settlement counts once it is done or queued.
  void note(const Operation& operation, const Result& result, Micros now, bool is_complete);
  /// For a settlement that the instance passes on by itself.
  void note_overruns(const Settle& settle, Micros now);
  /// Whether the ticket is known to be open, with a charge that still counts on this check.
  [[nodiscard]] bool is_open(const Record& ticket, const Check& check, Micros now);
  /// Nothing if the counter was not seen, or is idle by now.
  [[nodiscard]] std::optional<Sighting> find(const std::string& key, Micros now);
  /// For a check that adapts. Nothing if its whole limit was in force.
  [[nodiscard]] std::optional<LoweredLimit> find_lowered(const Check& check);

 private:
  static constexpr std::size_t kMostLowered = 10'000;
  static constexpr std::size_t kWays = 8;
  static constexpr std::size_t kMostSets = 32'768;

  struct Entry {
    Sighting sighting;
    /// The used share of the limit.
    float fullness = 0;
  };
  /// Keys are known only by 64 bits of a seeded hash, so no decision pays for an allocation.
  struct Set {
    std::array<std::size_t, kWays> hashes{};
    std::array<Entry, kWays> entries;
  };

  void see(const Check& check, const Outcome& outcome, Micros now, bool is_complete);
  void see_limit(const Check& check, const Outcome& outcome, Micros now);
  void forget(const Check& check);
  void open(const Acquire& acquire, const Outcomes& outcomes, Micros now);
  void settle(const Settle& settle, Status status, Micros now);
  void correct(const Check& check, Amount delta, Micros now);
  Entry* live_entry(const std::string& key, Micros now);
  Entry* entry_with(std::size_t hash);
  void add(std::size_t hash, const Entry& entry, Micros now);

  std::mutex mutex_;
  OpenCharges open_charges_;
  ExpiringMap<LoweredLimit> lowered_;
  std::vector<Set> sets_ = std::vector<Set>(16);
};

}  // namespace sluice::detail
