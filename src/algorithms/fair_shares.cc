#include "algorithms/fair_shares.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace sluice::detail {
namespace {

/// How long a denied member is remembered after its retry time. Retry-After is in whole seconds.
constexpr double kGrace = 1.25e6;
constexpr double kLongestMemory = 3600e6;
constexpr double kShortestRetry = 1e3;
constexpr double kShortestHorizon = 100e3;

}  // namespace

FairShares::FairShares(Crowd crowd, Member member, const Membership& membership, const Quota& quota,
                       Micros now)
    : crowd_(std::move(crowd)),
      member_(member),
      id_(static_cast<double>(membership.id)),
      yields_(membership.yields),
      is_slots_(quota.algorithm == Algorithm::concurrency),
      capacity_(static_cast<double>(quota.capacity())),
      headroom_(std::ceil(capacity_ * static_cast<double>(membership.headroom) /
                          Membership::kWholeCapacity)),
      limit_(static_cast<double>(quota.limit)),
      window_(static_cast<double>(quota.window)),
      now_(static_cast<double>(now)) {
  if (now_ >= crowd_.totals.expires)
    crowd_ = {.totals = {.born = now_, .horizon = kShortestHorizon}};
  const auto lapsed = std::ranges::remove_if(
      crowd_.waiters, [this](const Crowd::Waiter& waiter) { return waiter.until <= now_; });
  crowd_.waiters.erase(lapsed.begin(), lapsed.end());
  start_epoch();

  const bool is_new = member_.born != crowd_.totals.born || now_ >= member_expires_at();
  if (is_new) member_ = {.born = crowd_.totals.born, .epoch = -2, .at = now_};
  join(static_cast<double>(membership.weight));
  bring_service_up_to_date(is_new);
}

// Headroom leaves slots idle, but costs a bucket nothing, and a slow bucket has slow callers.
double FairShares::epoch_length() const {
  return is_slots_ ? 3e6 : std::max({5e6, std::min(window_, 60e6), window_ / 4});
}

// Room is saved for a denied member until it is due back, so that must be soon.
double FairShares::longest_retry() const {
  return is_slots_ ? 1e6 : std::clamp(std::floor(window_ / 6), 5e6, 60e6);
}

void FairShares::start_epoch() {
  Crowd::Totals& totals = crowd_.totals;
  const double epoch = std::floor(now_ / epoch_length());
  if (epoch <= totals.epoch) return;
  const bool is_next = epoch == totals.epoch + 1;
  totals.earlier_members = is_next ? totals.members : 0;
  totals.earlier_weight = is_next ? totals.weight : 0;
  totals.epoch = epoch;
  totals.members = totals.weight = 0;
}

void FairShares::join(double weight) {
  Crowd::Totals& totals = crowd_.totals;
  if (member_.epoch == totals.epoch) {
    totals.members -= 1;
    totals.weight -= member_.weight;
  } else if (member_.epoch == totals.epoch - 1) {
    totals.earlier_members -= 1;
    totals.earlier_weight -= member_.weight;
  }
  is_counted_ = totals.members + totals.earlier_members < Crowd::kMostMembers;
  totals.members += 1;
  totals.weight += weight;
  member_.epoch = totals.epoch;
  member_.weight = weight;
}

void FairShares::bring_service_up_to_date(bool is_new) {
  const double front = crowd_.totals.front;
  const Crowd::Waiter* entry = own_entry();
  is_wanting_ = entry != nullptr || now_ < member_.wants_until;
  // Idleness earns nothing but, on a bucket, the member's part of the headroom.
  const double after_idleness = is_slots_ ? front : front - (2 * headroom_ / active_weight());
  if (is_new) member_.service = entry != nullptr ? entry->service : after_idleness;
  if (is_slots_) {
    member_.service =
        std::min(member_.service + (slope() * std::max(0.0, now_ - member_.at)), front + reach());
  }
  member_.service = std::max(member_.service, is_wanting_ ? front - reach() : after_idleness);
  member_.at = std::max(member_.at, now_);

  const double period = std::floor(member_.at / window_);
  if (period == member_.period) return;
  member_.earlier_charged = period == member_.period + 1 ? member_.charged : 0;
  member_.charged = 0;
  member_.period = period;
}

double FairShares::member_expires_at() const {
  const double inactive_at = (member_.epoch + 2) * epoch_length();
  const bool holds_slots = is_slots_ && held() > 0;
  return holds_slots ? std::max(inactive_at, member_.at + window_) : inactive_at;
}

Crowd::Waiter* FairShares::own_entry() {
  auto* const entry = std::ranges::find(crowd_.waiters, id_, &Crowd::Waiter::id);
  return entry == crowd_.waiters.end() ? nullptr : entry;
}

double FairShares::active_weight() const {
  return std::max(member_.weight, crowd_.totals.weight + crowd_.totals.earlier_weight);
}

double FairShares::reach() const {
  return is_slots_ ? 4 * capacity_ * crowd_.totals.horizon / active_weight()
                   : capacity_ / member_.weight;
}

// Slots that are held now will be held a while longer, so they count in advance.
double FairShares::rank() const { return member_.service + (slope() * crowd_.totals.horizon); }

double FairShares::rank_of(const Crowd::Waiter& waiter) const {
  return waiter.service + (waiter.slope * (now_ - waiter.at + crowd_.totals.horizon));
}

bool FairShares::is_within_share(double cost) const {
  if (!is_counted_) return false;
  if (is_slots_)
    return !is_wanting_ && (held() + cost) * active_weight() <= capacity_ * member_.weight;
  return member_.service + (is_wanting_ ? cost / member_.weight : 0) < crowd_.totals.front;
}

void FairShares::set_terms(Amount cost, ShareTerms& terms) const {
  const Crowd::Totals& totals = crowd_.totals;
  const double own_rank = is_counted_ ? rank() : HUGE_VAL;
  double wanted = 0;
  bool has_others = totals.members + totals.earlier_members > 1;
  for (const Crowd::Waiter& waiter : crowd_.waiters) {
    if (waiter.id == id_) continue;
    has_others = true;
    if (rank_of(waiter) >= own_rank) continue;
    ++terms.standing.place;
    wanted += waiter.wanted;
  }

  double need = std::min(static_cast<double>(cost), capacity_);
  double closed_until = yields_ ? std::max(now_ + kShortestRetry, member_.wants_until - kGrace) : 0;
  if (has_others && !is_within_share(need)) {
    double spare = headroom_;
    if (is_slots_) {
      if (is_counted_ && held() * active_weight() < capacity_ * member_.weight) spare = 0;
    } else if (terms.standing.place > 0) {
      // A member that asks less often must find more than one request's worth when it returns.
      const double lead = std::max(0.0, (member_.service - totals.front) * member_.weight);
      spare = std::max(spare, std::floor(std::min(spare + lead, capacity_ / 2)));
    }
    if (need + wanted > capacity_) {
      const double pause =
          is_slots_ ? kGrace : std::min(kGrace, std::ceil(need * window_ / limit_));
      closed_until = std::max(closed_until, now_ + std::max(kShortestRetry, pause));
    }
    need = std::min(capacity_, need + wanted + spare);
  }

  const double earlier_part = is_slots_ ? 1 : member_.period + 1 - (member_.at / window_);
  const double used = std::floor(member_.charged + (member_.earlier_charged * earlier_part));
  terms.need = static_cast<Amount>(std::max(0.0, need));
  terms.closed_until = std::max(terms.closed_until,
                                static_cast<Micros>(std::min(closed_until, now_ + kLongestMemory)));
  if (has_others) terms.longest_retry = static_cast<Micros>(longest_retry());
  terms.standing.member_used = static_cast<Amount>(std::clamp<double>(used, 0, kMaxUsed));
  terms.standing.share = static_cast<float>(member_.weight / active_weight());
}

void FairShares::note_change() {
  crowd_.totals.expires = std::max(crowd_.totals.expires, member_expires_at());
  if (Crowd::Waiter* entry = own_entry()) {
    entry->service = member_.service;
    entry->slope = slope();
    entry->at = now_;
  }
}

void FairShares::admit(Amount cost) {
  const auto amount = static_cast<double>(cost);
  double least = member_.service;
  for (Crowd::Waiter& waiter : crowd_.waiters) {
    if (waiter.id == id_) {
      // It stays for a moment, so that its place is kept while its next request is on its way.
      waiter.wanted = std::max(0.0, waiter.wanted - amount);
      waiter.until = std::min(waiter.until, now_ + kGrace);
    } else {
      least = std::min(least, waiter.service + (waiter.slope * (now_ - waiter.at)));
    }
  }
  crowd_.totals.front = std::max({crowd_.totals.front, least, member_.service - reach()});
  if (!is_slots_) member_.service += amount / member_.weight;
  member_.charged += amount;
  member_.wants_until = std::min(member_.wants_until, now_ + kGrace);
  note_change();
}

void FairShares::deny(Amount cost, double wait) {
  member_.wants_until = now_ + kGrace + (is_slots_ ? 0 : std::min(wait, longest_retry()));
  Crowd::Waiter* entry = own_entry();
  if (entry == nullptr && std::ssize(crowd_.waiters) < Standing::kRemembered) {
    entry = &crowd_.waiters.emplace_back();
  } else if (entry == nullptr) {
    Crowd::Waiter* best_served = std::ranges::max_element(
        crowd_.waiters, {}, [this](const Crowd::Waiter& waiter) { return rank_of(waiter); });
    if (rank_of(*best_served) > rank()) entry = best_served;
  }
  if (entry != nullptr) {
    *entry = {.id = id_,
              .wanted = std::min(static_cast<double>(cost), capacity_),
              .until = member_.wants_until};
    crowd_.totals.expires = std::max(crowd_.totals.expires, entry->until);
  }
  note_change();
}

void FairShares::take_off(double amount, Micros charged_at) {
  const double age = member_.period - std::floor(static_cast<double>(charged_at) / window_);
  if (age <= 0) member_.charged = std::max(0.0, member_.charged - amount);
  if (age == 1) member_.earlier_charged = std::max(0.0, member_.earlier_charged - amount);
}

void FairShares::correct(Amount delta, Micros admitted_at) {
  const auto amount = static_cast<double>(delta);
  member_.service += amount / member_.weight;
  if (delta > 0) {
    member_.charged += amount;
  } else {
    take_off(-amount, admitted_at);
  }
  note_change();
}

void FairShares::release(Amount slots, Micros admitted_at, Micros renewed_at) {
  double& horizon = crowd_.totals.horizon;
  horizon = std::max({kShortestHorizon, horizon * 0.98, now_ - static_cast<double>(admitted_at)});
  take_off(static_cast<double>(slots), renewed_at);
  note_change();
}

void FairShares::renew(Amount slots, Micros renewed_at) {
  take_off(static_cast<double>(slots), renewed_at);
  member_.charged += static_cast<double>(slots);
  note_change();
}

}  // namespace sluice::detail
