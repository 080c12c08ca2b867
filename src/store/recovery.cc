#include "store/recovery.h"

namespace sluice::detail {
namespace {

constexpr Micros kInterval = 50 * kMillisecond;
// So that a long backlog does not crowd out new requests when the store returns.
constexpr std::size_t kMostAtOnce = 512;

/// Null unless it is an Acquire without an id. With one, the caller's retry will find the charge.
const Acquire* unclaimed(const Operation& operation) {
  const auto* acquire = std::get_if<Acquire>(&operation);
  return acquire != nullptr && !acquire->id ? acquire : nullptr;
}

bool is_not_an_attempt(const Check& check) { return !check.claim.counts_attempts; }

}  // namespace

void Recovery::on_answer(const OperationPtr& operation, int partition, Result& result) {
  if (result.status != Status::unavailable) return;
  if (std::holds_alternative<Settle>(*operation) && enqueue(operation, partition))
    result.status = Status::queued;
  // Nobody will hear of this ticket, so if the store did issue it, its leases must not stay held.
  if (const Acquire* acquire = unclaimed(*operation);
      acquire != nullptr && acquire->ticket && result.in_doubt)
    enqueue(undoing(*acquire, {}, is_not_an_attempt), partition);
}

void Recovery::on_late_result(const Operation& operation, const Result& result) const {
  // One with a ticket was already queued to be cancelled, when it got no answer.
  const Acquire* acquire = unclaimed(operation);
  if (acquire == nullptr || acquire->ticket || !result.admitted) return;
  if (OperationPtr refund = undoing(*acquire, result.outcomes, is_not_an_attempt))
    hooks_.send(std::move(refund), [](Result&& /*result*/) {});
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
