#include "rules/shortcuts.h"

#include <algorithm>

#include "rules/shards.h"
#include "rules/spec.h"
#include "sluice/error.h"

namespace sluice::detail {
namespace {

constexpr std::int64_t kMaxShards = 64;

void demand(bool condition, const char* field, const char* complaint) {
  if (!condition) throw ConfigError(field, complaint);
}

Amount most_prefetched(const RuleSpec& rule, const Quota& quota) {
  constexpr const char* kField = "local.prefetch";
  demand(rule.algorithm != Algorithm::leaky_bucket, kField,
         "cannot keep a leaky bucket's spacing; use token_bucket, or only guard and denials");
  demand(rule.algorithm != Algorithm::concurrency, kField,
         "cannot hold leases in advance; use only guard and denials");
  demand(rule.count == Count::admitted && rule.unit == kRequests, kField,
         "cannot serve a rule that is settled later; use only guard and denials");
  const Amount most =
      rule.local.most_prefetched.value_or(std::max<Amount>(1, quota.capacity() / 10));
  demand(most >= 1 && most <= kMaxAmount, kField, "must be true, or a number from 1 to 10^15");
  return most;
}

std::int32_t shard_count(const RuleSpec& rule, const Quota& quota) {
  demand(rule.shards >= 1 && rule.shards <= kMaxShards, "shards", "must be from 1 to 64");
  if (rule.shards == 1) return 1;
  demand(rule.algorithm != Algorithm::leaky_bucket, "shards",
         "cannot keep a leaky bucket's spacing; use token_bucket");
  demand(rule.count != Count::attempts, "shards",
         "would count an attempt once per shard; remove one");
  return usable_shards(quota, rule.shards);
}

}  // namespace

Shortcuts make_shortcuts(const RuleSpec& rule, const Quota& quota) {
  using std::chrono::milliseconds;
  const LocalSpec& local = rule.local;
  Shortcuts shortcuts{.shards = shard_count(rule, quota)};
  if (local.guard) {
    demand(local.guard->limit >= 1 && local.guard->limit <= kMaxAmount, "local.guard.limit",
           "must be a whole number from 1 to 10^15");
    demand(local.guard->window >= milliseconds(1) && local.guard->window <= std::chrono::days(366),
           "local.guard.window", "must be from 1ms to 366d");
    shortcuts.guard_limit = local.guard->limit;
    shortcuts.guard_window = local.guard->window.count() * kMillisecond;
  }
  demand(local.denials >= milliseconds(0) && local.denials <= std::chrono::minutes(1),
         "local.denials", "must be at most 1m");
  shortcuts.denials = local.denials.count() * kMillisecond;
  if (local.prefetch) shortcuts.prefetch = most_prefetched(rule, quota);
  demand(!shortcuts.local() || rule.count != Count::attempts, "local",
         "would hide attempts from the count; remove it, or count: attempts");
  // A shadow rule denies nothing, so it has nothing to answer locally and no other shard to try.
  return rule.shadow ? Shortcuts() : shortcuts;
}

}  // namespace sluice::detail
