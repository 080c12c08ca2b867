#pragma once

#include "rules/check.h"

// How a limit is divided among the shards of a counter.
namespace sluice::detail {

[[nodiscard]] inline bool is_sharded(const Check& check) {
  return check.label.shortcuts.shards > 1;
}

/// Each shard needs a limit of at least 1, so a small quota uses fewer shards than were asked for.
std::int32_t usable_shards(const Quota& whole, std::int64_t wanted);

/// The parts add up to the whole, and the first ones are the larger.
Amount shard_part(Amount whole, std::int64_t number, std::int64_t count);

/// Gives a check on a shard its part of `whole`, divided among `count` shards. A shard beyond
/// those gets nothing.
void set_shard_quota(Check& check, const Quota& whole, std::int32_t count);

/// The check on one shard of a sharded check.
Check shard_of(Check whole, std::int32_t number);

/// The checks, with each sharded one replaced by all its shards.
Checks every_shard(const Checks& checks);

/// The quota of the whole limit, also for a check on a shard.
Quota whole_quota(const Check& check);

/// Estimates what the whole limit has left from the outcome of one shard that had room. Shards
/// that were passed count as spent, and those not yet asked as being like this one.
Amount whole_remaining(const Check& check, const Outcome& outcome);

}  // namespace sluice::detail
