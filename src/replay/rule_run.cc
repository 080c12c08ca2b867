#include "replay/rule_run.h"

#include <algorithm>
#include <map>
#include <utility>

namespace sluice::replay {
namespace {

detail::Quota with_algorithm(const detail::Quota& quota, detail::Algorithm algorithm) {
  using detail::Algorithm;
  if (algorithm == quota.algorithm) return quota;
  const bool bucket = algorithm == Algorithm::token_bucket || algorithm == Algorithm::leaky_bucket;
  return {.algorithm = algorithm,
          .buckets = algorithm == Algorithm::sliding_window ? detail::kDefaultBuckets : 0,
          .limit = quota.limit,
          .window = quota.window,
          .depth = bucket ? quota.limit : 0};
}

}  // namespace

std::vector<detail::Claim> claims_of(const detail::CompiledRule& rule) {
  std::vector<detail::Claim> claims;
  for (const auto& variant : rule.variants()) {
    claims.push_back({.quota = variant.quota,
                      .shadow = rule.spec().shadow,
                      .counts_attempts = rule.spec().count == Count::attempts});
  }
  return claims;
}

std::vector<std::size_t> counter_owners(const detail::CompiledRule& rule) {
  std::map<std::string_view, std::size_t> by_stem;
  std::vector<std::size_t> owners;
  for (const auto& variant : rule.variants())
    owners.push_back(by_stem.emplace(variant.stem, owners.size()).first->second);
  return owners;
}

RuleRun::RuleRun(const detail::CompiledRule& rule, detail::Algorithm algorithm)
    : figures{.algorithm = algorithm},
      rule_(rule),
      claims_(claims_of(rule)),
      owners_(counter_owners(rule)),
      keys_(claims_.size()) {
  for (detail::Claim& claim : claims_) {
    claim.quota = with_algorithm(claim.quota, algorithm);
    claim.block = rule.block_steps();
  }
  if (rule.spec().fair && algorithm == rule.spec().algorithm) shares = std::make_unique<FairRun>();
}

detail::Question RuleRun::open(const Hit& hit, detail::Micros now) {
  if (key_count_ >= sweep_at_) {
    for (auto& keys : keys_)
      key_count_ -= absl::erase_if(
          keys, [now](const auto& entry) { return entry.second.needed_until <= now; });
    sweep_at_ = 16'384 + (2 * key_count_);
  }
  const auto [entry, is_new] = keys_[owners_[hit.variant]].try_emplace(hit.key);
  open_ = &entry->second;
  if (is_new) {
    open_->counter = unused_counter(figures.algorithm);
    ++key_count_;
  }
  claims_[hit.variant].cost = hit.cost;
  if (rule_.spec().limit_from || rule_.spec().anchor_from) {
    claims_[hit.variant].quota =
        with_algorithm(hit.stated.over(rule_, hit.variant), figures.algorithm);
  }
  detail::Claim& claim = claims_[hit.variant];
  if (shares) claim.sharing = hit.sharing;
  return {.claim = &claim,
          .counter = &open_->counter,
          .block = &open_->block,
          .terms = shares ? &shares->open(hit, claim, now) : nullptr};
}

void RuleRun::record(const Hit& hit, const detail::Outcome& outcome, bool admitted,
                     detail::Micros now) {
  ++figures.matched;
  if (shares) shares->record(outcome, open_->counter);
  if (outcome.mark.at >= 0)
    open_->needed_until =
        std::max(open_->needed_until, expires_at(open_->counter, claims_[hit.variant].quota));
  open_->needed_until = std::max(open_->needed_until, open_->block.expires_at());
  if (!outcome.fits) {
    ++figures.tally.denied;
    figures.denied_keys.add(hit.key);
  } else if (admitted) {
    ++figures.tally.admitted;
    if (hit.cost > 0) note_start(hit, now + outcome.wait);
  }
}

void RuleRun::note_start(const Hit& hit, detail::Micros time) {
  KeyState& key = *open_;
  const detail::Micros window = claims_[hit.variant].quota.window;
  key.needed_until = std::max(key.needed_until, time + window);
  for (; key.first < key.starts.size() && key.starts[key.first].first <= time - window; ++key.first)
    key.recent -= key.starts[key.first].second;
  if (2 * key.first > key.starts.size())
    key.starts.erase(key.starts.begin(), key.starts.begin() + std::exchange(key.first, 0));
  key.starts.emplace_back(time, hit.cost);
  key.recent += hit.cost;
  if (key.recent <= figures.worst_burst.cost) return;
  figures.worst_burst = {
      .key = hit.key,
      .cost = static_cast<detail::Amount>(std::min<detail::Wide>(key.recent, INT64_MAX)),
      .start = key.starts[key.first].first,
      .end = time};
}

}  // namespace sluice::replay
