#include "limiter/decide/local/guards.h"

#include "rules/keys.h"

namespace sluice::detail {
namespace {

Quota guard_quota(const Check& check) {
  const Shortcuts& shortcuts = check.label.shortcuts;
  return {.algorithm = Algorithm::token_bucket,
          .limit = shortcuts.guard_limit,
          .window = shortcuts.guard_window,
          .depth = shortcuts.guard_limit};
}

/// The same for all the shards of a counter. A new window starts a new guard.
std::string guard_key(const Check& check) {
  return std::string(counter_name(check.key)) + ' ' +
         std::to_string(check.label.shortcuts.guard_window);
}

}  // namespace

Micros LocalGuards::wait(const Check& check, Micros now) {
  const Quota quota = guard_quota(check);
  const Amount cost = check.claim.cost;
  if (quota.limit == 0) return 0;
  if (cost > quota.limit) return Outcome::kNever;
  const auto* entry = buckets_.find(guard_key(check));
  if (entry == nullptr || entry->value.room(quota, now) >= cost) return 0;
  return entry->value.room_at(quota, now, cost) - now;
}

Mark LocalGuards::charge(const Check& check, Micros now) {
  const Quota quota = guard_quota(check);
  if (quota.limit == 0) return {};
  buckets_.review_one(now);
  buckets_.review_one(now);
  const std::string key = guard_key(check);
  auto* entry = buckets_.find(key);
  if (entry == nullptr) {
    // When the table is full the key goes unguarded, and the store alone decides it.
    if (buckets_.size() >= capacity_) return {};
    buckets_.put(key, {}, now);
    entry = buckets_.find(key);
  }
  const Mark mark = entry->value.charge(quota, now, check.claim.cost);
  buckets_.set_expiry(*entry, entry->value.expires_at(quota));
  return mark;
}

void LocalGuards::refund(const Check& check, Mark mark, Micros now) {
  auto* entry = mark.at < 0 ? nullptr : buckets_.find(guard_key(check));
  if (entry != nullptr) entry->value.correct(guard_quota(check), now, mark, -check.claim.cost);
}

void LocalGuards::reset(const Check& check) { buckets_.erase(guard_key(check)); }

}  // namespace sluice::detail
