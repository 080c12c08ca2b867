#include "algorithms/shared_state.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace sluice::detail {
namespace {

constexpr char kSharedTag = 0x1C;
/// No real state comes near this, and nothing below it can overflow.
constexpr double kLargestNumber = 1e40;

template <typename Record>
void append_record(std::string& value, const Record& record) {
  value.append(reinterpret_cast<const char*>(&record), sizeof record);
}

template <typename Record>
std::string start_value(SharedState::Part part, const Record& record) {
  std::string value = {kSharedTag, static_cast<char>(part)};
  append_record(value, record);
  return value;
}

/// Takes a struct of doubles off the front. It is left alone unless they can be read.
template <typename Record>
bool take_record(std::string_view& bytes, Record& record) {
  std::array<double, sizeof(Record) / sizeof(double)> numbers{};
  if (bytes.size() < sizeof numbers) return false;
  bytes.copy(reinterpret_cast<char*>(numbers.data()), sizeof numbers);
  bytes.remove_prefix(sizeof numbers);
  if (!std::ranges::all_of(numbers, [](double one) { return std::abs(one) < kLargestNumber; }))
    return false;
  record = std::bit_cast<Record>(numbers);
  return true;
}

template <typename Record>
bool take_first_record(std::string_view& bytes, SharedState::Part part, Record& record) {
  if (bytes.empty()) return true;
  if (bytes.size() < 2 || bytes[0] != kSharedTag || bytes[1] != static_cast<char>(part))
    return false;
  bytes.remove_prefix(2);
  return take_record(bytes, record);
}

template <typename Record>
bool read_record(const SharedState::Values& values, SharedState::Part part, Record& record) {
  std::string_view bytes = values[part];
  return take_first_record(bytes, part, record) && bytes.empty();
}

bool read_crowd(std::string_view bytes, Crowd& crowd) {
  bool is_good = take_first_record(bytes, SharedState::kCrowd, crowd.totals);
  while (is_good && !bytes.empty() && std::ssize(crowd.waiters) < Standing::kRemembered)
    is_good = take_record(bytes, crowd.waiters.emplace_back());
  return is_good && bytes.empty();
}

Micros as_time(double time) { return static_cast<Micros>(std::clamp(time, 0.0, 0x1p53)); }

}  // namespace

SharedState::SharedState(const Claim& claim, const Values& values, Micros now)
    : claim_(&claim), now_(now) {
  Crowd crowd;
  Member member;
  was_readable_ = read_record(values, kAdaptation, adaptation_) &&
                  read_crowd(values[kCrowd], crowd) && read_record(values, kMember, member);
  if (static_cast<double>(now) >= adaptation_.expires_at()) adaptation_ = {};
  set_quota();
  if (claim.sharing->fair && quota_.limit > 0)
    shares_.emplace(std::move(crowd), member, *claim.sharing->fair, quota_, now);
}

void SharedState::set_quota() {
  const std::optional<Adapting>& adapt = claim_->sharing->adapt;
  const Amount ceiling = claim_->quota.limit;
  quota_ = claim_->quota.lowered_to(
      adapt ? adaptation_.limit(ceiling, adapt->floor, static_cast<double>(now_)) : ceiling);
  if (adaptation_.burst >= 1 && adaptation_.burst < static_cast<double>(quota_.depth))
    quota_.depth = static_cast<Amount>(adaptation_.burst);
}

const ShareTerms& SharedState::work_out_terms() {
  const Micros paused_until = as_time(adaptation_.paused_until);
  // A request that is larger than a lowered limit passes once nothing is in use.
  terms_ = {.need = std::max<Amount>(0, std::min(claim_->cost, quota_.capacity())),
            .closed_until = paused_until,
            .standing = {.withheld = claim_->quota.limit - quota_.limit,
                         .burst_withheld = claim_->quota.depth - quota_.depth,
                         .paused = now_ < paused_until}};
  if (shares_) shares_->set_terms(claim_->cost, terms_);
  return terms_;
}

void SharedState::note_decision(const Outcome& outcome, const Counter& counter) {
  if (!shares_) return;
  const std::optional<Membership>& fair = claim_->sharing->fair;
  if (outcome.mark.at != Mark::kUncounted) {
    shares_->admit(claim_->cost);
    have_shares_changed_ = true;
  } else if (outcome.keeps_place && fair && !fair->yields &&
             claim_->cost <= claim_->quota.capacity()) {
    const auto missing = static_cast<double>(terms_.need - room_in(counter, quota_, now_));
    const double refill =
        missing * static_cast<double>(quota_.window) / static_cast<double>(quota_.limit);
    shares_->deny(claim_->cost, std::max({0.0, std::ceil(refill),
                                          static_cast<double>(terms_.closed_until - now_)}));
    have_shares_changed_ = true;
  }
}

void SharedState::note_correction(Mark mark, Amount delta, Micros lease_end) {
  if (!shares_ || delta == 0) return;
  if (quota_.algorithm != Algorithm::concurrency) {
    shares_->correct(delta, mark.at == Mark::kLatest ? now_ : mark.serial);
  } else if (lease_end > 0) {
    shares_->release(-delta, mark.at, lease_end - quota_.window);
  } else {
    return;
  }
  have_shares_changed_ = true;
}

void SharedState::note_renewal(Micros lease_end) {
  if (!shares_ || lease_end == 0) return;
  shares_->renew(claim_->cost, lease_end - quota_.window);
  have_shares_changed_ = true;
}

// The upstream has no room left, so the burst that is saved up here must go too. Taking more than
// that would be a debt, which stops even the members that ask for little.
double SharedState::burst_after_cut(const TokenBucket* bucket) const {
  const Amount used = bucket != nullptr ? bucket->at(quota_, now_).used : 0;
  const std::optional<Membership>& fair = claim_->sharing->fair;
  const auto usable = static_cast<double>(Membership::kWholeCapacity - (fair ? fair->headroom : 0));
  const double with_headroom = static_cast<double>(used) / (usable / Membership::kWholeCapacity);
  const double least = static_cast<double>(claim_->quota.depth) / 10;
  return std::min(static_cast<double>(quota_.depth), std::ceil(std::max(least, with_headroom)));
}

bool SharedState::note_pushback(Mark mark, const TokenBucket* bucket) {
  if (!claim_->has_pushback() || mark.at == Mark::kUncounted || quota_.limit == 0) return false;
  const bool is_lease = quota_.algorithm == Algorithm::concurrency && mark.at >= 0;
  const Amount before = quota_.limit;
  const bool is_cut = adaptation_.push_back(
      claim_->sharing->adapt.value_or(Adapting()).pushback, before,
      static_cast<double>(is_lease ? mark.at : mark.serial), static_cast<double>(now_));
  if (is_cut) adaptation_.burst = burst_after_cut(bucket);
  has_adapted_ = adaptation_.peak > 0;
  set_quota();
  return quota_.limit != before;
}

std::string SharedState::value_of(const Adaptation& adaptation) {
  return start_value(kAdaptation, adaptation);
}

void SharedState::save(Save save) const {
  if (has_adapted_) save(kAdaptation, value_of(adaptation_), as_time(adaptation_.expires_at()));
  if (!shares_ || !have_shares_changed_ || !shares_->is_counted()) return;
  const Crowd& crowd = shares_->crowd();
  std::string value = start_value(kCrowd, crowd.totals);
  for (const Crowd::Waiter& waiter : crowd.waiters) append_record(value, waiter);
  save(kCrowd, std::move(value), as_time(crowd.totals.expires));
  save(kMember, start_value(kMember, shares_->member()), as_time(shares_->member_expires_at()));
}

}  // namespace sluice::detail
