#pragma once

#include <deque>

#include "algorithms/arithmetic.h"

namespace sluice::detail {

/// Decides how much work one connection may be given, from the batches in flight and their round
/// trips. Calls that Redis could not start on yet are kept back, where they can still be reordered,
/// while a slow link is kept full. Weights are those of Batch.
class Pacer {
 public:
  /// How much may queue in Redis: about 5 to 10 ms of its time.
  static constexpr int kWindow = 1024;

  explicit Pacer(Micros timeout) : timeout_(timeout) {}

  void on_sent(int weight, Micros now);
  /// For the oldest batch in flight.
  void on_reply(Micros now);
  void on_disconnect();

  /// Keeps less in flight for a while, so that other calls have less of a flood in front of them.
  void on_flood(Micros now) { flood_until_ = now + kSecond; }

  /// How much more weight may be sent now.
  [[nodiscard]] int room(Micros now);
  /// Until when a batch that is not full should wait for more calls, or for the reply before it.
  [[nodiscard]] Micros gather_until() const;
  /// Whether Redis has owed a reply for most of a timeout.
  [[nodiscard]] bool is_overdue(Micros now) const;
  /// Whether it is overdue, and sends no other replies either.
  [[nodiscard]] bool is_silent(Micros now) const;
  /// Whether the link alone takes about the whole timeout.
  [[nodiscard]] bool is_too_slow() const { return link_time() >= timeout_ * 95 / 100; }

  /// The round trip without any queue in Redis.
  [[nodiscard]] Micros link_time() const { return std::min(best_, earlier_best_); }
  /// The least time in which a call that is sent now can be expected back.
  [[nodiscard]] Micros expected_time() const {
    return std::min(latest_, link_time() + (timeout_ / 4));
  }

 private:
  struct Trip {
    /// When it was sent, and once it is back, when it came.
    Micros at = 0;
    int weight = 0;
    /// Nothing much was in flight, so its round trip measures the link.
    bool was_alone = false;
  };

  void forget_old_replies(Micros now);

  Micros timeout_;
  std::deque<Trip> in_flight_;
  int weight_in_flight_ = 0;
  /// The replies of the last round trip, whose weight shows how much the link holds.
  std::deque<Trip> replies_;
  int weight_of_replies_ = 0;
  Micros last_reply_ = 0;
  Micros flood_until_ = 0;

  // The best round trips of this period and of the one before, so that a link can also get slower.
  Micros best_ = 0;
  Micros earlier_best_ = 0;
  Micros period_ends_ = 0;
  Micros latest_ = 0;
};

}  // namespace sluice::detail
