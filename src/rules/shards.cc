#include "rules/shards.h"

#include "rules/keys.h"

namespace sluice::detail {

std::int32_t usable_shards(const Quota& whole, std::int64_t wanted) {
  return static_cast<std::int32_t>(
      std::clamp(std::min(whole.limit, whole.capacity()), Amount{1}, wanted));
}

Amount shard_part(Amount whole, std::int64_t number, std::int64_t count) {
  return number < count ? (whole / count) + (number < whole % count ? 1 : 0) : 0;
}

void set_shard_quota(Check& check, const Quota& whole, std::int32_t count) {
  Shard& shard = check.shard;
  shard.count = count;
  shard.whole_limit = whole.limit;
  shard.whole_depth = whole.depth;
  Quota& quota = check.claim.quota = whole;
  quota.limit = shard_part(shard.whole_limit, shard.number, count);
  quota.depth = shard_part(shard.whole_depth, shard.number, count);
}

Check shard_of(Check whole, std::int32_t number) {
  Check check = std::move(whole);
  Shortcuts& shortcuts = check.label.shortcuts;
  check.key = shard_key(check.key, number);
  check.shard.number = number;
  set_shard_quota(check, check.claim.quota, shortcuts.shards);
  shortcuts.prefetch = shard_part(shortcuts.prefetch, number, shortcuts.shards);
  // A block of 1 would serve only the request that fetched it.
  if (shortcuts.prefetch == 1) shortcuts.prefetch = 0;
  return check;
}

Checks every_shard(const Checks& checks) {
  Checks all;
  for (const Check& check : checks) {
    for (std::int32_t number = 0; number < check.label.shortcuts.shards; ++number)
      all.push_back(is_sharded(check) ? shard_of(check, number) : check);
  }
  return all;
}

Quota whole_quota(const Check& check) {
  Quota quota = check.claim.quota;
  if (check.shard.count == 0) return quota;
  quota.limit = check.shard.whole_limit;
  quota.depth = check.shard.whole_depth;
  return quota;
}

Amount whole_remaining(const Check& check, const Outcome& outcome) {
  if (check.shard.count == 0) return outcome.remaining;
  const Amount unspent_shards = std::max(1, check.shard.count - check.shard.passed);
  return std::min(outcome.remaining * unspent_shards,
                  std::max<Amount>(0, whole_quota(check).capacity()));
}

}  // namespace sluice::detail
