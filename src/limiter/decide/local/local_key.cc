#include "limiter/decide/local/local_key.h"

#include <algorithm>

#include "support/scheduler.h"

namespace sluice::detail {

Micros LocalKey::least_deadline(Micros timeout, Micros now) const {
  return now + std::max(timeout / 2, 3 * refill_time) + 1;
}

void LocalKey::see(const Outcome& outcome, Micros now) {
  seen_ = outcome;
  seen_at_ = now;
}

void LocalKey::learn(const Outcome& outcome, Amount cost, Micros now) {
  see(outcome, now);
  if (outcome.fits && cost > 0) denied_until_ = retry_at_ = 0;
  const Shortcuts& shortcuts = check.label.shortcuts;
  if (outcome.fits || outcome.retry_after <= 0 || cost == 0 || !shortcuts.remembers_denials())
    return;
  Micros span = std::min(outcome.retry_after, shortcuts.denials);
  if (shortcuts.prefetch > 0) {
    span = std::max({span, std::min(outcome.retry_after, 100 * kMillisecond),
                     gathering_time(check.claim.quota)});
  }
  denied_cost_ = cost;
  denied_by_block_ = outcome.blocked;
  denied_until_ = now + span;
  retry_at_ = now + std::max(span, outcome.retry_after);
}

Outcome LocalKey::last_seen(Micros now) const {
  const Quota& quota = check.claim.quota;
  Outcome outcome{.fits = true, .remaining = std::max<Amount>(0, quota.capacity())};
  Amount used = 0;
  if (seen_ && now < seen_at_ + seen_->reset_after) {
    const Amount unspent = stock.available(now);
    outcome.remaining = std::min(outcome.remaining, seen_->remaining + unspent);
    outcome.reset_after = seen_at_ + seen_->reset_after - now;
    used = std::max<Amount>(0, seen_->used(quota) - unspent);
  }
  outcome.set_used(quota, used);
  return outcome;
}

Outcome LocalKey::denial(Amount most_remaining, Micros retry_after, Micros now) const {
  const Quota& quota = check.claim.quota;
  const Outcome seen = last_seen(now);
  Outcome outcome{.remaining = std::min(seen.remaining, most_remaining),
                  .reset_after = seen.reset_after,
                  .retry_after = retry_after};
  outcome.set_used(quota, seen.used(quota));
  return outcome;
}

std::optional<Outcome> LocalKey::remembered_denial(Amount cost, Micros now) {
  if (now >= retry_at_ || cost < denied_cost_) return std::nullopt;
  if (now >= denied_until_) {
    if (cost == denied_cost_) denied_until_ = std::min(retry_at_, now + (20 * kMillisecond));
    return std::nullopt;
  }
  Outcome outcome = denial(cost - 1, retry_at_ - now, now);
  outcome.blocked = denied_by_block_;
  return outcome;
}

Amount LocalKey::likely_remaining(Micros now) const {
  const Quota& quota = check.claim.quota;
  if (!seen_ || now >= seen_at_ + seen_->reset_after) return quota.capacity();
  if (quota.algorithm == Algorithm::fixed_window) return seen_->remaining;
  const Wide returned =
      floor_div(Wide{std::max<Micros>(0, now - seen_at_)} * quota.limit, quota.window);
  return static_cast<Amount>(std::min<Wide>(quota.capacity(), seen_->remaining + returned));
}

Amount LocalKey::least_block(std::int64_t instances) const {
  const Quota& quota = check.claim.quota;
  if (quota.algorithm != Algorithm::token_bucket) return 0;
  const Amount least = std::min({check.label.shortcuts.prefetch, stock.usual_block(),
                                 gathered_amount(quota) / instances}) /
                       2;
  return least >= 16 * check.claim.cost ? least : 0;
}

std::optional<Outcome> LocalKey::gathering_denial(std::int64_t instances, Micros now) const {
  const Amount missing = least_block(instances) - likely_remaining(now);
  if (is_refilling() || missing <= 0) return std::nullopt;
  const Quota& quota = check.claim.quota;
  return denial(0, static_cast<Micros>(ceil_div(Wide{missing} * quota.window, quota.limit)), now);
}

}  // namespace sluice::detail
