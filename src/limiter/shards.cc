#include "limiter/shards.h"

#include "rules/keys.h"
#include "support/thread.h"

namespace sluice::detail {
namespace {

Check shard_of(Check check, std::int64_t shard) {
  const std::int64_t count = check.label.shortcuts.shards;
  const auto part = [&](Amount whole) { return (whole / count) + (shard < whole % count ? 1 : 0); };
  Quota& quota = check.claim.quota;
  quota.limit = part(quota.limit);
  quota.depth = part(quota.depth);
  check.key = shard_key(check.key, shard);
  return check;
}

}  // namespace

Checks every_shard(const Checks& checks) {
  Checks all;
  for (const Check& check : checks) {
    for (std::int64_t shard = 0; shard < check.label.shortcuts.shards; ++shard) {
      all.push_back(is_sharded(check) ? shard_of(check, shard) : check);
    }
  }
  return all;
}

ShardSearch::ShardSearch(const Checks& checks) : whole_(checks) {
  for (const Check& check : checks)
    cursors_.push_back({.first = jitter(check.label.shortcuts.shards - 1)});
}

void ShardSearch::aim(Checks& checks) const {
  for (std::size_t i = 0; i < whole_.size(); ++i) {
    if (!is_sharded(whole_[i])) continue;
    const Cursor& cursor = cursors_[i];
    checks[i] =
        shard_of(whole_[i], (cursor.first + cursor.passed) % whole_[i].label.shortcuts.shards);
  }
}

void ShardSearch::Cursor::add(const Outcome& outcome) {
  ++passed;
  remaining += outcome.remaining;
  reset_after = std::max(reset_after, outcome.reset_after);
  if (outcome.retry_after == Outcome::kNever) return;
  retry_after = retry_after == Outcome::kNever ? outcome.retry_after
                                               : std::min(retry_after, outcome.retry_after);
}

bool ShardSearch::move_on(const Outcomes& outcomes) {
  const auto denies = [&](std::size_t i) { return !outcomes[i].fits && !whole_[i].claim.shadow; };
  for (std::size_t i = 0; i < outcomes.size(); ++i) {
    if (denies(i) && cursors_[i].passed + 1 >= whole_[i].label.shortcuts.shards) return false;
  }
  report(last_denial_ = outcomes);
  for (std::size_t i = 0; i < outcomes.size(); ++i) {
    if (denies(i)) cursors_[i].add(outcomes[i]);
  }
  return true;
}

std::vector<std::size_t> ShardSearch::unanswered(const Verdict& verdict) const {
  std::vector<std::size_t> places;
  for (const Part& part : verdict.parts) {
    if (!part.local && part.result.status != Status::unavailable) continue;
    std::ranges::copy_if(part.places, std::back_inserter(places),
                         [this](std::size_t place) { return is_sharded(whole_[place]); });
  }
  return places;
}

bool ShardSearch::is_lost(const Verdict& verdict) const {
  return verdict.degraded &&
         (verdict.result.status == Status::unavailable || !last_denial_.empty()) &&
         !unanswered(verdict).empty();
}

bool ShardSearch::skip_lost(const Verdict& verdict) {
  const std::vector<std::size_t> places = unanswered(verdict);
  const auto is_last = [this](std::size_t place) {
    return cursors_[place].passed + 1 >= whole_[place].label.shortcuts.shards;
  };
  if (std::ranges::any_of(places, is_last)) return false;
  for (const std::size_t place : places) ++cursors_[place].passed;
  return true;
}

bool ShardSearch::fall_back_on_denial(Result& result) const {
  if (last_denial_.empty()) return false;
  result = {.outcomes = last_denial_};
  return true;
}

void ShardSearch::report(Outcomes& outcomes) const {
  for (std::size_t i = 0; i < outcomes.size(); ++i) {
    if (!is_sharded(whole_[i])) continue;
    Outcome& outcome = outcomes[i];
    Cursor seen = cursors_[i];
    seen.add(outcome);
    // The shards that were not asked are taken to be like the last.
    const Amount unseen = outcome.remaining * (whole_[i].label.shortcuts.shards - seen.passed);
    outcome.remaining = std::min(seen.remaining + unseen, whole_[i].claim.quota.capacity());
    outcome.reset_after = seen.reset_after;
    if (!outcome.fits) outcome.retry_after = seen.retry_after;
  }
}

}  // namespace sluice::detail
