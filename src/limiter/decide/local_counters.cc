#include "limiter/decide/local_counters.h"

#include <cmath>

#include "algorithms/estimate.h"
#include "limiter/decide/allowances.h"
#include "rules/shards.h"
#include "store/upkeep/upkeep.h"

namespace sluice::detail {

LocalCounters::LocalCounters(const Context& context)
    : context_(context),
      memory_(context.settings.max_local_keys, context.store->scheduler(),
              [&store = *context.store](LogLevel level, std::string_view message) {
                store.log(level, "without Redis, " + std::string(message));
              }) {}

Amount LocalCounters::share_of(Amount whole) const {
  const std::optional<double> share = context_.settings.local_share;
  if (!share) return whole / context_.store->instances();
  // In billionths, so that 0.29 of 100 is 29 and not 28.
  constexpr std::int64_t kScale = 1'000'000'000;
  return static_cast<Amount>(Wide{whole} * std::llround(*share * kScale) / kScale);
}

Checks LocalCounters::localised(Checks checks) const {
  const auto at_least_one = [&](Amount whole) {
    return std::max(std::min<Amount>(whole, 1), share_of(whole));
  };
  for (Check& check : checks) {
    // The share is taken of the whole limit: rounding each shard's part up would multiply it.
    Quota quota = whole_quota(check);
    if (is_let_through(check)) {
      // Counted like a shadow rule, so that its ticket can be settled.
      check.claim.shadow = true;
      check.claim.block = nullptr;
    } else if (share_of(quota.limit) != quota.limit) {
      const Amount limit = at_least_one(quota.limit);
      // A queue shrinks at least as much as its rate, so that no turn comes later than it could
      // have.
      quota.depth = quota.algorithm == Algorithm::leaky_bucket
                        ? std::min(share_of(quota.depth),
                                   static_cast<Amount>(Wide{quota.depth} * limit / quota.limit))
                        : at_least_one(quota.depth);
      quota.limit = limit;
      quota.depth_fraction = 0;
      check.claim.change(&Sharing::adapt,
                         [&](Adapting& adapt) { adapt.floor = at_least_one(adapt.floor); });
      check.claim.quota = quota;
      if (check.shard.count > 0)
        set_shard_quota(check, quota, usable_shards(quota, check.shard.count));
    }
  }
  return checks;
}

void LocalCounters::refresh(const Checks& real, Checks& local) {
  if (context_.store->upkeep() == nullptr) return;
  const std::scoped_lock lock(mutex_);
  for (std::size_t i = 0; i < real.size(); ++i) {
    if (is_let_through(real[i])) {
      if (!was_seen_blocked(real[i])) continue;
      local[i].claim = real[i].claim;
    }
    if (local[i].claim.quota.limit > 0) refresh(real[i], local[i]);
  }
}

Amount LocalCounters::follow_limit(const Check& real, const Check& local) {
  const Amount ceiling = local.claim.quota.limit;
  Upkeep& upkeep = *context_.store->upkeep();
  const auto seen = real.claim.adapts() ? upkeep.last_seen().find_lowered(real) : std::nullopt;
  if (!seen) return ceiling;
  const Amount limit = std::clamp<Amount>(share_of(seen->limit), 1, ceiling);
  const std::string key = shared_keys(real)[SharedState::kAdaptation];
  if (const auto* started = lowered_at_.find(key); started != nullptr && started->value == seen->at)
    return limit;

  const Micros now = upkeep.now();
  const auto in_time_of_day = [&](Micros time) {
    return static_cast<double>(time - now + context_.store->scheduler()->unix_time());
  };
  // The curve is flat where it passes its peak, so the limit rises only slowly at first.
  const Adaptation adaptation{
      .peak = static_cast<double>(limit),
      .rises_from = in_time_of_day(std::max(seen->at, seen->paused_until)) - Adaptation::kRecovery,
      .paused_until = seen->paused_until > now ? in_time_of_day(seen->paused_until) : 0,
      .burst = static_cast<double>(std::max<Amount>(1, share_of(seen->burst)))};
  memory_.impose_adaptation(local, adaptation);
  lowered_at_.review_one(now);
  lowered_at_.review_one(now);
  lowered_at_.put(key, seen->at, now + (2 * Pushback::kLongestPause));
  return limit;
}

bool LocalCounters::was_seen_blocked(const Check& real) const {
  if (!real.claim.block) return false;
  Upkeep& upkeep = *context_.store->upkeep();
  const std::optional<Sighting> seen = upkeep.last_seen().find(real.key, upkeep.now());
  return seen && seen->blocks > 0;
}

Amount LocalCounters::local_use(const Quota& real, const Quota& local, Amount used) const {
  const Amount left = real.unused_room() - used;
  const Amount room = left > 0 ? std::max<Amount>(1, share_of(left)) : left;
  return std::max<Amount>(0, local.unused_room() - room);
}

bool LocalCounters::follow_counter(const Check& real, const Check& local, const Sighting& seen,
                                   std::optional<Amount> change, Amount limit_in_force) {
  const Quota& quota = local.claim.quota;
  const Quota in_force = quota.lowered_to(limit_in_force);
  const Micros now = context_.store->upkeep()->now();
  return memory_.edit(local, [&](Counter& counter, Micros time_of_day) {
    const auto in_time_of_day = [&](Micros time) { return time - now + time_of_day; };
    const Amount used = local_use(real.claim.quota, quota, seen.used);
    const KnownUse known{
        .at = in_time_of_day(seen.at),
        .used = used,
        .idle_at = in_time_of_day(seen.idle_at),
        .leaves_first = used - local_use(real.claim.quota, quota, seen.used - seen.freed_by_retry),
        .first_leaves_at = in_time_of_day(seen.retry_at)};
    if (auto* leases = std::get_if<Concurrency>(&counter)) {
      // This instance's own leases stay, since their tickets are still in use.
      const Amount own = quota.limit - leases->room(quota, time_of_day) - leases->held_elsewhere();
      leases->hold_elsewhere(change ? leases->held_elsewhere() + *change : used - own,
                             known.idle_at);
    } else if (change) {
      correct(counter, in_force, time_of_day, {.at = Mark::kLatest}, *change);
    } else if (Counter estimate = estimate_counter(in_force, known);
               seen.is_complete ||
               room_in(estimate, in_force, time_of_day) < room_in(counter, in_force, time_of_day)) {
      counter = std::move(estimate);
    }
  });
}

void LocalCounters::refresh(const Check& real, const Check& local) {
  Upkeep& upkeep = *context_.store->upkeep();
  const Micros now = upkeep.now();
  const Amount limit_in_force = follow_limit(real, local);
  const std::optional<Sighting> seen = upkeep.last_seen().find(real.key, now);
  if (!seen) return;
  const Start start{.seen_at = seen->at,
                    .seen_used = seen->used - seen->corrections,
                    .corrections = seen->corrections};
  const auto* earlier = starts_.find(real.key);
  const bool is_started = earlier != nullptr && earlier->value.seen_at == start.seen_at &&
                          earlier->value.seen_used == start.seen_used;
  const Amount change = is_started ? start.corrections - earlier->value.corrections : 0;
  if (is_started && change == 0 && earlier->expires == seen->idle_at) return;

  bool had_room = true;
  if (seen->blocks > 0) {
    const Micros end = seen->idle_at - now + context_.store->scheduler()->unix_time();
    had_room = memory_.impose_block(real.key, {.end = end, .count = seen->blocks});
  } else {
    if (real.claim.block && !is_started && seen->is_complete) memory_.lift_block(real.key);
    had_room = follow_counter(real, local, *seen, is_started ? std::optional(change) : std::nullopt,
                              limit_in_force);
  }
  starts_.review_one(now);
  starts_.review_one(now);
  if (had_room) starts_.put(real.key, start, seen->idle_at);
}

}  // namespace sluice::detail
