#include "store/redis/topology/pacer.h"

#include <utility>

namespace sluice::detail {
namespace {

constexpr Micros kLongestGathering = 2 * kMillisecond;
constexpr Micros kMeasuringPeriod = 100 * kMillisecond;
/// About how long Redis takes over a window.
constexpr Micros kWindowTime = 8 * kMillisecond;
/// A round trip this short is mostly Redis's own work, with next to nothing on the wire.
constexpr Micros kNearby = 2 * kMillisecond;

}  // namespace

void Pacer::on_sent(int weight, Micros now) {
  in_flight_.push_back({.at = now, .weight = weight, .was_alone = weight_in_flight_ < kWindow / 8});
  weight_in_flight_ += weight;
}

void Pacer::on_reply(Micros now) {
  const Trip trip = in_flight_.front();
  in_flight_.pop_front();
  weight_in_flight_ -= trip.weight;
  last_reply_ = now;
  latest_ = now - trip.at;
  if (period_ends_ == 0) best_ = latest_;
  if (trip.was_alone && now >= period_ends_) {
    earlier_best_ = std::exchange(best_, latest_);
    period_ends_ = now + kMeasuringPeriod;
  }
  best_ = std::min(best_, latest_);
  replies_.push_back({.at = now, .weight = trip.weight});
  weight_of_replies_ += trip.weight;
  forget_old_replies(now);
}

void Pacer::on_disconnect() {
  in_flight_.clear();
  weight_in_flight_ = 0;
}

void Pacer::forget_old_replies(Micros now) {
  for (; !replies_.empty() && replies_.front().at <= now - link_time() + kNearby;
       replies_.pop_front())
    weight_of_replies_ -= replies_.front().weight;
}

int Pacer::room(Micros now) {
  forget_old_replies(now);
  if (is_overdue(now)) return 0;
  // The link itself holds as much as came back in the last round trip, so that much of what is in
  // flight is no load on Redis. The batches just sent always count, or a link that has emptied
  // would be refilled in one burst.
  // Before any has come back, the link is trusted with a quarter of what Redis can usually do.
  const int on_the_wire =
      std::max(weight_of_replies_, static_cast<int>(link_time() / kWindowTime) * (kWindow / 4));
  int just_sent = 0;
  for (auto trip = in_flight_.rbegin(); trip != in_flight_.rend() && now - trip->at < kWindowTime;
       ++trip)
    just_sent += trip->weight;
  const int window = now < flood_until_ && link_time() < kWindowTime ? kWindow / 8 : kWindow;
  return std::max(0, window - std::max(just_sent, weight_in_flight_ - on_the_wire));
}

Micros Pacer::gather_until() const {
  return in_flight_.empty() ? 0 : in_flight_.back().at + std::min(kLongestGathering, timeout_ / 50);
}

bool Pacer::is_overdue(Micros now) const {
  const Micros patience = std::clamp(link_time() * 5 / 4, timeout_ * 8 / 10, timeout_ * 95 / 100);
  return !in_flight_.empty() && now - in_flight_.front().at >= patience;
}

bool Pacer::is_silent(Micros now) const {
  return is_overdue(now) && now - last_reply_ >= timeout_ / 2;
}

}  // namespace sluice::detail
