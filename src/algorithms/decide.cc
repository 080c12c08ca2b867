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

Quota in_force(const Question& question) {
  return question.terms->standing.in_force(question.claim->quota);
}

Outcome examine_shared(const Question& question, Micros now) {
  const Claim& claim = *question.claim;
  const ShareTerms& terms = *question.terms;
  return {.fits = claim.cost <= claim.quota.capacity() && now >= terms.closed_until &&
                  room_in(*question.counter, in_force(question), now) >= terms.need,
          .standing = terms.standing};
}

template <typename State>
void conclude_shared(State& state, const Question& question, Micros now, bool counted,
                     Outcome& outcome) {
  const Claim& claim = *question.claim;
  const ShareTerms& terms = *question.terms;
  const Quota quota = in_force(question);
  if (!counted) outcome.mark.at = Mark::kUncounted;
  if (counted && claim.cost > 0) outcome.mark = state.charge(quota, now, claim.cost);
  if (counted && outcome.mark.serial == 0) outcome.mark.serial = now;

  const Amount room = state.room(quota, now);
  const Amount left_to_others = std::max<Amount>(0, terms.need - claim.cost);
  if (quota.limit > 0 && now >= terms.closed_until)
    outcome.remaining = std::max<Amount>(0, room - left_to_others);
  outcome.set_used(claim.quota, quota.unused_room() - room);
  outcome.reset_after = std::max<Micros>(0, state.idle_at(quota, now) - now);
  if (claim.cost > claim.quota.capacity()) {
    outcome.retry_after = Outcome::kNever;
  } else if (!outcome.fits) {
    Micros room_at = room < terms.need ? state.room_at(quota, now, terms.need) : now;
    if (terms.longest_retry > 0) room_at = std::min(room_at, now + terms.longest_retry);
    outcome.retry_after = std::max(room_at, terms.closed_until) - now;
  }
}

}  // namespace

bool decide(std::span<const Question> questions, Intent intent, Micros now,
            std::span<Outcome> outcomes) {
  bool admitted = intent != Intent::refuse;
  bool is_hopeless = !admitted;
  for (std::size_t i = 0; i < questions.size(); ++i) {
    const Claim& claim = *questions[i].claim;
    const auto examine_plain = [&](const auto& state) { return examine(state, claim, now); };
    outcomes[i] = questions[i].terms == nullptr ? std::visit(examine_plain, *questions[i].counter)
                                                : examine_shared(questions[i], now);
    if (claim.block) apply_block(questions[i], intent, now, outcomes[i]);
    if (outcomes[i].fits || claim.shadow) continue;
    admitted = false;
    if (!claim.is_fair()) is_hopeless = true;
  }
  for (std::size_t i = 0; i < questions.size(); ++i) {
    if (outcomes[i].blocked) continue;
    if (questions[i].terms != nullptr) [[unlikely]] {
      const bool counted = intent != Intent::peek && admitted && outcomes[i].fits;
      outcomes[i].keeps_place = !outcomes[i].fits && !is_hopeless;
      std::visit(
          [&](auto& state) { conclude_shared(state, questions[i], now, counted, outcomes[i]); },
          *questions[i].counter);
      continue;
    }
    const Claim& claim = *questions[i].claim;
    std::visit([&](auto& state) { conclude(state, claim, now, intent, admitted, outcomes[i]); },
               *questions[i].counter);
  }
  return admitted;
}

}  // namespace sluice::detail
