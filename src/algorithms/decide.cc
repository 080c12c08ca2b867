#include "algorithms/decide.h"

namespace sluice::detail {
namespace {

bool takes_turns(const Claim& claim) { return claim.quota.algorithm == Algorithm::leaky_bucket; }

Amount need(const Claim& claim) {
  return takes_turns(claim) ? LeakyBucket::need(claim.quota, claim.cost) : claim.cost;
}

template <typename State>
Outcome examine(const State& state, const Claim& claim, Micros now) {
  Outcome outcome;
  outcome.remaining = state.room(claim.quota, now);
  outcome.fits = claim.cost <= claim.quota.capacity() && outcome.remaining >= need(claim);
  if (takes_turns(claim) && claim.cost > 0) {
    outcome.wait = std::max<Micros>(0, state.idle_at(claim.quota, now) - now);
  }
  return outcome;
}

/// Starts a block if the outcome calls for one. While one holds, it is the whole outcome.
void apply_block(const Question& question, Intent intent, Micros now, Outcome& outcome) {
  const Claim& claim = *question.claim;
  Block& block = *question.block;
  const bool begins = !block.holds(now) && !outcome.fits && intent != Intent::peek &&
                      claim.cost <= claim.quota.capacity();
  if (begins) {
    block.start(*claim.block, now);
    *question.counter = unused_counter(claim.quota.algorithm);
  }
  if (!block.holds(now)) return;
  outcome = {
      .blocked = true,
      .began_block = begins,
      .blocks = static_cast<std::uint8_t>(std::clamp<std::int64_t>(block.count, 1, kMaxBlockSteps)),
      .reset_after = block.end - now,
      .retry_after = block.end - now,
      .mark = {.at = Mark::kUncounted}};
}

template <typename State>
void conclude(State& state, const Claim& claim, Micros now, Intent intent, bool admitted,
              Outcome& outcome) {
  const Quota& quota = claim.quota;
  Amount room = outcome.remaining;
  // A shadow rule counts what it would if enforced, so that its reports predict enforcement.
  const bool counted = intent != Intent::peek && quota.limit > 0 &&
                       (claim.counts_attempts || (admitted && outcome.fits));
  if (!counted) {
    outcome.mark.at = Mark::kUncounted;
  } else if (claim.cost > 0) {
    outcome.mark = state.charge(quota, now, claim.cost);
    room = state.room(quota, now);
  }
  outcome.remaining = quota.limit == 0 ? 0 : std::max<Amount>(0, room);
  outcome.excess = std::max<Amount>(0, quota.limit == 0 ? quota.unused_room() - room : -room);
  outcome.reset_after = std::max<Micros>(0, state.idle_at(quota, now) - now);
  if (claim.cost > quota.capacity()) {
    outcome.retry_after = Outcome::kNever;
  } else if (!(admitted && outcome.fits) && room < need(claim)) {
    // Measured after the charge: a counted attempt pushes its own retry back.
    outcome.retry_after = state.room_at(quota, now, need(claim)) - now;
  }
}

}  // namespace

bool decide(std::span<const Question> questions, Intent intent, Micros now,
            std::span<Outcome> outcomes) {
  bool admitted = intent != Intent::refuse;
  for (std::size_t i = 0; i < questions.size(); ++i) {
    const Claim& claim = *questions[i].claim;
    outcomes[i] = std::visit([&](const auto& state) { return examine(state, claim, now); },
                             *questions[i].counter);
    if (claim.block) apply_block(questions[i], intent, now, outcomes[i]);
    if (!outcomes[i].fits && !claim.shadow) admitted = false;
  }
  for (std::size_t i = 0; i < questions.size(); ++i) {
    if (outcomes[i].blocked) continue;
    const Claim& claim = *questions[i].claim;
    std::visit([&](auto& state) { conclude(state, claim, now, intent, admitted, outcomes[i]); },
               *questions[i].counter);
  }
  return admitted;
}

}  // namespace sluice::detail
