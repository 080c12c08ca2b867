#include "store/upkeep/last_seen.h"

#include "algorithms/shared_state.h"
#include "rules/sharing.h"
#include "store/key_hash.h"

namespace sluice::detail {
namespace {

float fullness_of(Amount used, const Quota& quota) {
  return std::min(1.0F, static_cast<float>(used) / static_cast<float>(quota.unused_room()));
}

/// For how long a refund of this charge is sure to count in full.
Micros refundable_span(const Quota& quota, const Outcome& charged) {
  switch (quota.algorithm) {
    case Algorithm::concurrency:
      return quota.window;
    case Algorithm::weighted_window:
      return charged.reset_after - quota.window;
    case Algorithm::leaky_bucket:
      return 0;
    default:
      return charged.reset_after;
  }
}

}  // namespace

void LastSeen::note(const Operation& operation, const Result& result, Micros now,
                    bool is_complete) {
  const Status status = result.status;
  if (status != Status::ok && status != Status::lease_lost && status != Status::queued) return;
  const std::scoped_lock lock(mutex_);
  const auto see_all = [&](const Checks& checks) {
    for (std::size_t i = 0; i < checks.size(); ++i)
      see(checks[i], result.outcomes[i], now, is_complete);
  };
  for_verb(
      operation,
      [&](const Acquire& acquire) {
        see_all(acquire.checks);
        if (acquire.ticket && result.admitted) open(acquire, result.outcomes, now);
      },
      [&](const Peek& peek) { see_all(peek.checks); },
      [&](const Reset& reset) {
        for (const Check& check : reset.checks) forget(check);
      },
      [&](const Settle& verb) { settle(verb, status, now); },
      // The store does not say whether a refund counted.
      [](const Refund&) {},
      [&](const Renew& renew) {
        for (const Check& check : renew.checks) {
          if (!check.is_lease()) continue;
          const Micros end = now + check.claim.quota.window;
          open_charges_.add(renew.ticket, check, end);
          if (Entry* entry = live_entry(check.key, now)) entry->sighting.idle_at = end;
        }
      },
      [](const Attend&) {}, [](const Aside&) {});
}

void LastSeen::see_limit(const Check& check, const Outcome& outcome, Micros now) {
  const std::string key = shared_keys(check)[SharedState::kAdaptation];
  const Standing& standing = outcome.standing;
  lowered_.erase(key);
  if (standing.withheld == 0 && standing.burst_withheld == 0 && !standing.paused) return;
  while (lowered_.size() >= kMostLowered) lowered_.review_one(INT64_MAX);
  // A paused request's retry time may also wait for room, but the pause itself has a cap.
  const Micros pause = std::clamp<Micros>(outcome.retry_after, 0, Pushback::kLongestPause);
  lowered_.put(key,
               {.at = now,
                .limit = check.claim.quota.limit - standing.withheld,
                .burst = check.claim.quota.depth - standing.burst_withheld,
                .paused_until = standing.paused ? now + pause : 0},
               now);
}

std::optional<LoweredLimit> LastSeen::find_lowered(const Check& check) {
  const std::scoped_lock lock(mutex_);
  const auto* entry = lowered_.find(shared_keys(check)[SharedState::kAdaptation]);
  return entry != nullptr ? std::optional(entry->value) : std::nullopt;
}

void LastSeen::forget(const Check& check) {
  if (check.claim.adapts()) lowered_.erase(shared_keys(check)[SharedState::kAdaptation]);
  if (Entry* entry = entry_with(key_hash(check.key))) *entry = {};
}

void LastSeen::open(const Acquire& acquire, const Outcomes& outcomes, Micros now) {
  for (std::size_t i = 0; i < acquire.checks.size(); ++i) {
    const Check& check = acquire.checks[i];
    if (check.needs_ticket() && outcomes[i].mark.at >= 0)
      open_charges_.add(*acquire.ticket, check,
                        now + refundable_span(check.claim.quota, outcomes[i]));
  }
}

// A refund that the store would not count must not reopen a spent key: the ticket may be settled
// already, or be from a window that has ended.
void LastSeen::settle(const Settle& settle, Status status, Micros now) {
  for (std::size_t i = 0; i < settle.checks.size(); ++i) {
    const Check& check = settle.checks[i];
    const Amount delta = settle.actual[i] - check.claim.cost;
    const bool was_open = open_charges_.take(settle.ticket, check, now);
    const bool counts =
        check.is_lease() && status != Status::queued ? status == Status::ok : was_open;
    if (delta > 0 || counts) correct(check, delta, now);
    if (settle.clears_key_of(check) && (was_open || status != Status::queued)) forget(check);
  }
}

void LastSeen::note_overruns(const Settle& settle, Micros now) {
  const std::scoped_lock lock(mutex_);
  for (std::size_t i = 0; i < settle.checks.size(); ++i) {
    const Check& check = settle.checks[i];
    correct(check, std::max<Amount>(0, settle.actual[i] - check.claim.cost), now);
  }
}

bool LastSeen::is_open(const Record& ticket, const Check& check, Micros now) {
  const std::scoped_lock lock(mutex_);
  return open_charges_.has(ticket, check, now);
}

std::optional<Sighting> LastSeen::find(const std::string& key, Micros now) {
  const std::scoped_lock lock(mutex_);
  const Entry* entry = live_entry(key, now);
  return entry != nullptr ? std::optional(entry->sighting) : std::nullopt;
}

void LastSeen::see(const Check& check, const Outcome& outcome, Micros now, bool is_complete) {
  const Quota& quota = check.claim.quota;
  // A limit of 0 leaves 0, which says nothing about what was used.
  if (quota.limit == 0 || check.label.is_bookkeeping) return;
  if (check.claim.adapts()) see_limit(check, outcome, now);
  // What remains of a shared counter is only what one member may take.
  const Amount used = check.claim.sharing ? std::min(outcome.used(quota), quota.unused_room())
                                          : quota.unused_room() - outcome.remaining;
  Entry seen{.sighting = {.at = now,
                          .used = used,
                          .idle_at = now + outcome.reset_after,
                          .is_complete = is_complete,
                          .blocks = outcome.blocks},
             .fullness = fullness_of(used, quota)};
  if (outcome.retry_after > 0) {
    seen.sighting.freed_by_retry = check.claim.cost - outcome.remaining;
    seen.sighting.retry_at = now + outcome.retry_after;
  }
  const std::size_t hash = key_hash(check.key);
  if (Entry* entry = entry_with(hash)) {
    *entry = seen;
  } else if (outcome.reset_after > 0) {
    add(hash, seen, now);
  }
}

void LastSeen::correct(const Check& check, Amount delta, Micros now) {
  const Quota& quota = check.claim.quota;
  Entry* entry = entry_with(key_hash(check.key));
  if (entry == nullptr || delta == 0 || quota.limit == 0) return;
  Sighting& sighting = entry->sighting;
  if (sighting.blocks > 0 && sighting.idle_at > now) return;
  if (sighting.idle_at <= now) {
    // An overrun on an idle counter is charged anew, but where a fixed window ends is not known.
    if (delta < 0 || quota.algorithm == Algorithm::fixed_window) return;
    sighting = {.at = now, .idle_at = quota.is_bucket() ? now : now + quota.window};
  }
  delta = bounded_delta(delta, sighting.used, sighting.used);
  sighting.used += delta;
  sighting.corrections += delta;
  sighting.freed_by_retry = 0;
  if (quota.is_bucket()) {
    sighting.idle_at = static_cast<Micros>(
        std::clamp<Wide>(sighting.idle_at + (Wide{delta} * quota.window / quota.limit), now + 1,
                         now + kLongestWait));
  }
  entry->fullness = fullness_of(sighting.used, quota);
}

LastSeen::Entry* LastSeen::live_entry(const std::string& key, Micros now) {
  Entry* entry = entry_with(key_hash(key));
  return entry != nullptr && entry->sighting.idle_at > now ? entry : nullptr;
}

LastSeen::Entry* LastSeen::entry_with(std::size_t hash) {
  Set& set = sets_[hash & (sets_.size() - 1)];
  for (std::size_t way = 0; way < kWays; ++way) {
    if (set.hashes[way] == hash) return &set.entries[way];
  }
  return nullptr;
}

void LastSeen::add(std::size_t hash, const Entry& entry, Micros now) {
  const auto is_idle = [now](const Entry& one) { return one.sighting.idle_at <= now; };
  const auto worth = [](const Entry& one) { return std::pair(one.fullness, one.sighting.idle_at); };
  Set& set = sets_[hash & (sets_.size() - 1)];
  auto* place = std::ranges::find_if(set.entries, is_idle);
  if (place == set.entries.end() && sets_.size() < kMostSets) {
    for (const Set& old : std::exchange(sets_, std::vector<Set>(2 * sets_.size()))) {
      for (std::size_t way = 0; way < kWays; ++way) {
        if (!is_idle(old.entries[way])) add(old.hashes[way], old.entries[way], now);
      }
    }
    add(hash, entry, now);
    return;
  }
  if (place == set.entries.end()) {
    place = std::ranges::min_element(set.entries, {}, worth);
    if (worth(entry) < worth(*place)) return;
  }
  *place = entry;
  set.hashes[static_cast<std::size_t>(place - set.entries.begin())] = hash;
}

}  // namespace sluice::detail
