#pragma once

#include <absl/functional/any_invocable.h>

#include <map>

#include "limiter/decide/local/stock.h"
#include "rules/check.h"

namespace sluice::detail {

/// What one instance knows and holds of one counter. Times are on the scheduler's clock.
struct LocalKey {
  struct Waiter {
    Amount cost = 0;
    absl::AnyInvocable<void()> go_on;
  };

  /// As last asked, with its key and quota.
  Check check;
  Stock stock;

  /// The size of the block that is on its way, or 0.
  Amount on_order = 0;
  Micros no_refill_until = 0;
  /// Changes when the counter is reset, which voids any block on its way.
  std::uint64_t generation = 0;
  /// The counter has another quota now, so no request will spend what this one gets.
  bool is_replaced = false;
  /// Requests that go on when the refill is back, by their deadlines.
  std::multimap<Micros, Waiter> waiting;
  /// Of the refill on its way. No waiter's is earlier.
  Micros refill_deadline = 0;
  /// How long the last refill took.
  Micros refill_time = 0;

  [[nodiscard]] bool is_refilling() const { return on_order > 0; }
  /// The earliest deadline that leaves time for another refill, and then for a call of one's own.
  [[nodiscard]] Micros least_deadline(Micros timeout, Micros now) const;

  /// Takes note of the store's answer to a request of this cost.
  void learn(const Outcome& outcome, Amount cost, Micros now);
  /// Takes note of the counter's state alone.
  void see(const Outcome& outcome, Micros now);
  void forget_denial() {
    denied_until_ = retry_at_ = 0;
    seen_.reset();
  }

  /// The store's last answer, as it would read now.
  [[nodiscard]] Outcome last_seen(Micros now) const;
  /// The same as a denial that is made in this instance.
  [[nodiscard]] Outcome denial(Amount most_remaining, Micros retry_after, Micros now) const;
  /// Nothing if the request is to go to the store. A denial that lapses before its retry time is
  /// checked by one request, while the others go on being denied.
  std::optional<Outcome> remembered_denial(Amount cost, Micros now);
  /// The smallest block worth fetching. A busy bucket with less is left to fill, so that it is not
  /// drained by one call for each token.
  [[nodiscard]] Amount least_block(std::int64_t instances) const;
  /// The denial while the bucket fills.
  [[nodiscard]] std::optional<Outcome> gathering_denial(std::int64_t instances, Micros now) const;
  /// What the store probably has by now.
  [[nodiscard]] Amount likely_remaining(Micros now) const;
  [[nodiscard]] Micros worth_keeping_until(Micros now) const {
    return std::max(denied_until_, now + (2 * kSecond));
  }

 private:
  std::optional<Outcome> seen_;
  Micros seen_at_ = 0;
  Amount denied_cost_ = 0;
  bool denied_by_block_ = false;
  Micros denied_until_ = 0;
  Micros retry_at_ = 0;
};

}  // namespace sluice::detail
