#pragma once

#include <absl/container/inlined_vector.h>

#include "algorithms/sharing.h"

// Weighted max-min fairness on one counter; docs/sharing.md has the method. The state is all
// doubles, so that lua/fair_shares.lua gets the same results.
namespace sluice::detail {

/// What a counter keeps about all its members.
struct Crowd {
  static constexpr double kMostMembers = 10'000;

  struct Totals {
    /// When this state began. A member's record from before that is void.
    double born = 0;
    double expires = 0;
    /// Members are active if they were last seen in this epoch or the one before.
    double epoch = 0;
    double members = 0;
    double weight = 0;
    double earlier_members = 0;
    double earlier_weight = 0;
    /// The service of the least served member that wants more. It never falls.
    double front = 0;
    /// For slots: about how long the longer calls take.
    double horizon = 0;
  };

  /// A member that was denied lately.
  struct Waiter {
    double id = 0;
    double service = 0;
    /// How fast `service` has grown since `at`.
    double slope = 0;
    double at = 0;
    double wanted = 0;
    double until = 0;
  };

  Totals totals;
  absl::InlinedVector<Waiter, Standing::kRemembered> waiters;
};

struct Member {
  double born = 0;
  double epoch = 0;
  double weight = 0;
  /// Its cost, or for slots the time that it held them, divided by its weight.
  double service = 0;
  double at = 0;
  /// Until then it counts as denied lately.
  double wants_until = 0;
  /// What it was charged in this window or lease, counted from 1970, and in the one before. A slot
  /// moves on when it is renewed, so one that runs out is dropped with its period.
  double period = 0;
  double charged = 0;
  double earlier_charged = 0;
};

/// One member's view of a counter at one instant.
class FairShares {
 public:
  /// `quota` is the one in force, and its limit is not 0.
  FairShares(Crowd crowd, Member member, const Membership& membership, const Quota& quota,
             Micros now);

  /// Adds to the terms of a request of this cost.
  void set_terms(Amount cost, ShareTerms& terms) const;

  void admit(Amount cost);
  /// `wait` is until the request is expected to pass.
  void deny(Amount cost, double wait);
  /// For a bucket.
  void correct(Amount delta, Micros admitted_at);
  /// For slots. `renewed_at` is when the lease was granted or last renewed.
  void release(Amount slots, Micros admitted_at, Micros renewed_at);
  void renew(Amount slots, Micros renewed_at);

  /// False for a member beyond the cap, of which nothing is kept.
  [[nodiscard]] bool is_counted() const { return is_counted_; }
  [[nodiscard]] const Crowd& crowd() const { return crowd_; }
  [[nodiscard]] const Member& member() const { return member_; }
  [[nodiscard]] double member_expires_at() const;

 private:
  void start_epoch();
  void join(double weight);
  void bring_service_up_to_date(bool is_new);
  void take_off(double amount, Micros charged_at);
  void note_change();

  [[nodiscard]] Crowd::Waiter* own_entry();
  [[nodiscard]] double epoch_length() const;
  [[nodiscard]] double longest_retry() const;
  [[nodiscard]] double active_weight() const;
  [[nodiscard]] double held() const { return member_.charged + member_.earlier_charged; }
  [[nodiscard]] double slope() const { return is_slots_ ? held() / member_.weight : 0; }
  [[nodiscard]] double rank() const;
  [[nodiscard]] double rank_of(const Crowd::Waiter& waiter) const;
  /// How far a member's service may be from the front before the rest is forgotten.
  [[nodiscard]] double reach() const;
  [[nodiscard]] bool is_within_share(double cost) const;

  Crowd crowd_;
  Member member_;
  double id_;
  bool yields_;
  bool is_slots_;
  double capacity_;
  double headroom_;
  double limit_;
  double window_;
  double now_;
  bool is_counted_ = true;
  bool is_wanting_ = false;
};

}  // namespace sluice::detail
