#include "algorithms/concurrency.h"

namespace sluice::detail {

void Concurrency::release(LeaseId lease) {
  const Micros expiry = leases_->expiry.extract(lease).mapped();
  held_ -= leases_->cost_by_expiry.extract({expiry, lease}).mapped();
}

void Concurrency::drop_expired(Micros now) {
  while (!leases_->cost_by_expiry.empty()) {
    const auto [expiry, lease] = leases_->cost_by_expiry.begin()->first;
    if (expiry > now) break;
    release(lease);
  }
}

Amount Concurrency::room(const Quota& quota, Micros /*now*/) const { return quota.limit - held_; }

Micros Concurrency::room_at(const Quota& quota, Micros /*now*/, Amount need) const {
  Amount held = held_;
  int seen = 0;
  for (const auto& [when, cost] : leases_->cost_by_expiry) {
    held -= cost;
    if (held + need <= quota.limit) return when.first;
    if (++seen == kLookAhead) break;
  }
  return expires_at(quota);
}

Micros Concurrency::idle_at(const Quota& quota, Micros /*now*/) const { return expires_at(quota); }

Micros Concurrency::expires_at(const Quota& /*quota*/) const {
  return leases_->cost_by_expiry.empty() ? 0 : leases_->cost_by_expiry.rbegin()->first.first;
}

Mark Concurrency::charge(const Quota& quota, Micros now, Amount cost) {
  const LeaseId lease{now, ++last_serial_};
  leases_->expiry.emplace(lease, now + quota.window);
  leases_->cost_by_expiry.emplace(std::pair(now + quota.window, lease), cost);
  held_ += cost;
  return {.at = lease.first, .serial = lease.second};
}

void Concurrency::correct(const Quota& /*quota*/, Micros /*now*/, Mark mark, Amount delta) {
  if (delta < 0 && holds(mark)) release({mark.at, mark.serial});
}

bool Concurrency::holds(Mark mark) const {
  return leases_->expiry.contains({mark.at, mark.serial});
}

Micros Concurrency::end_of(Mark mark) const {
  const auto lease = leases_->expiry.find({mark.at, mark.serial});
  return lease == leases_->expiry.end() ? 0 : lease->second;
}

Amount Concurrency::held_elsewhere() const {
  const auto lease = leases_->expiry.find(kElsewhere);
  return lease == leases_->expiry.end() ? 0
                                        : leases_->cost_by_expiry.at({lease->second, kElsewhere});
}

void Concurrency::hold_elsewhere(Amount slots, Micros until) {
  if (leases_->expiry.contains(kElsewhere)) release(kElsewhere);
  if (slots <= 0) return;
  leases_->expiry.emplace(kElsewhere, until);
  leases_->cost_by_expiry.emplace(std::pair(until, kElsewhere), slots);
  held_ += slots;
}

void Concurrency::renew(const Quota& quota, Micros now, Mark mark) {
  const LeaseId lease{mark.at, mark.serial};
  Micros& expiry = leases_->expiry.at(lease);
  auto node = leases_->cost_by_expiry.extract({expiry, lease});
  expiry = std::max(expiry, now + quota.window);
  node.key().first = expiry;
  leases_->cost_by_expiry.insert(std::move(node));
}

}  // namespace sluice::detail
