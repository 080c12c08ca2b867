#include "store/recovery.h"

namespace sluice::detail {
namespace {

constexpr Micros kInterval = 50 * kMillisecond;
// So that a long backlog does not crowd out new requests when the store returns.
constexpr std::size_t kMostAtOnce = 512;

}  // namespace

void Recovery::on_answer(const OperationPtr& operation, int partition, Result& result) {
  if (result.status != Status::unavailable) return;
  if (operation->verb == Verb::settle && enqueue(operation, partition))
    result.status = Status::queued;
  if (operation->verb == Verb::acquire && result.in_doubt && !operation->ticket.key.empty() &&
      operation->id.key.empty()) {
    enqueue(undoing(*operation, {}), partition);
  }
}

void Recovery::on_late_result(const Operation& operation, const Result& result) const {
  if (operation.verb == Verb::acquire && result.admitted && operation.id.key.empty() &&
      operation.ticket.key.empty()) {
    hooks_.send(undoing(operation, result.outcomes), [](Result&& /*result*/) {});
  }
}

bool Recovery::enqueue(OperationPtr settlement, int partition) {
  if (backlog() >= kCapacity) return false;
  keep({.settlement = std::move(settlement),
        .partition = partition,
        .given_up_at = hooks_.now() + kKeptFor});
  return true;
}

void Recovery::keep(Item item) {
  waiting_.push_back(std::move(item));
  if (!std::exchange(retry_is_due_, true)) hooks_.retry_after(kInterval);
}

void Recovery::retry() {
  retry_is_due_ = false;
  const Micros now = hooks_.now();
  for (Item& item : std::exchange(waiting_, {})) {
    if (item.given_up_at <= now) continue;
    if (being_sent_ >= kMostAtOnce || !hooks_.reachable(item.partition)) {
      keep(std::move(item));
      continue;
    }
    ++being_sent_;
    hooks_.send(item.settlement, [this, item](Result&& result) {
      --being_sent_;
      if (result.status == Status::unavailable) keep(item);
    });
  }
}

}  // namespace sluice::detail
