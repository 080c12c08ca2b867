#include "store/redis/settlement_backlog.h"

namespace sluice::detail {
namespace {

constexpr Micros kInterval = 50 * kMillisecond;
// So that a long backlog does not crowd out new requests when Redis returns.
constexpr std::size_t kMostAtOnce = 512;

}  // namespace

bool SettlementBacklog::add(OperationPtr settlement, int slot) {
  if (size() >= kCapacity) return false;
  keep({.operation = std::move(settlement),
        .slot = slot,
        .given_up_at = steady_micros() + kKeptFor});
  return true;
}

void SettlementBacklog::keep(Item item) {
  waiting_.push_back(std::move(item));
  if (!alarm_.is_set()) alarm_.after(kInterval, [this] { retry(); });
}

void SettlementBacklog::retry() {
  const Micros now = steady_micros();
  for (Item& item : std::exchange(waiting_, {})) {
    if (item.given_up_at <= now) continue;
    if (being_sent_ >= kMostAtOnce || !hooks_.reachable(item.slot)) {
      keep(std::move(item));
      continue;
    }
    ++being_sent_;
    hooks_.send(item.operation, [this, item](Result&& result) {
      --being_sent_;
      if (result.status == Status::unavailable) keep(item);
    });
  }
}

}  // namespace sluice::detail
