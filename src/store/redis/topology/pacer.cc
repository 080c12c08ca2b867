#include "store/redis/topology/pacer.h"

namespace sluice::detail {
namespace {

/// On a slow link, one window is sent in this time.
constexpr Micros kPace = 8 * kMillisecond;
constexpr Micros kLongestGathering = 2 * kMillisecond;
constexpr Micros kMeasuringPeriod = 500 * kMillisecond;

}  // namespace

void Pacer::on_sent(int weight, Micros now) {
  const std::int64_t in_flight =
      in_flight_.empty() ? 0 : weight_sent_ - in_flight_.front().weight_before;
  in_flight_.push_back(
      {.at = now, .weight_before = weight_sent_, .was_alone = in_flight < kWindow / 8});
  weight_sent_ += weight;
}

void Pacer::on_reply(Micros now) {
  const Sent sent = in_flight_.front();
  in_flight_.pop_front();
  latest_ = now - sent.at;
  if (period_ends_ == 0) best_ = latest_;
  if (sent.was_alone && now >= period_ends_) {
    earlier_best_ = std::exchange(best_, latest_);
    period_ends_ = now + kMeasuringPeriod;
  }
  best_ = std::min(best_, latest_);
}

std::int64_t Pacer::weight_sent_after(Micros time) const {
  const auto first = std::ranges::upper_bound(in_flight_, time, {}, &Sent::at);
  return first == in_flight_.end() ? 0 : weight_sent_ - first->weight_before;
}

int Pacer::room(Micros now) const {
  if (in_flight_.empty()) return kWindow;
  if (is_silent(now)) return 0;
  std::int64_t load = weight_sent_ - in_flight_.front().weight_before;
  // What is neither recent nor overdue is taken to be on the wire, and no load on Redis.
  if (link_time() > kPace)
    load -= weight_sent_after(now - link_time()) - weight_sent_after(now - kPace);
  return static_cast<int>(std::max<std::int64_t>(0, kWindow - load));
}

Micros Pacer::gather_until() const {
  return in_flight_.empty() ? 0 : in_flight_.back().at + std::min(kLongestGathering, timeout_ / 50);
}

bool Pacer::is_silent(Micros now) const {
  const Micros patience = std::clamp(link_time() * 5 / 4, timeout_ * 8 / 10, timeout_ * 95 / 100);
  return !in_flight_.empty() && now - in_flight_.front().at >= patience;
}

}  // namespace sluice::detail
