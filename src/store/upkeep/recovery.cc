#include "store/upkeep/recovery.h"

namespace sluice::detail {
namespace {

constexpr Micros kRetryInterval = 50 * kMillisecond;
// So that a long backlog does not crowd out new requests when the store returns.
constexpr std::size_t kMostRetriesAtOnce = 512;
constexpr int kTriesIfUnknown = 20;
constexpr Micros kPauseIfUnknown = 500 * kMillisecond;

/// Null unless it is an Acquire without an id. With one, the caller's retry will find the charge.
const Acquire* unclaimed(const Operation& operation) {
  const auto* acquire = std::get_if<Acquire>(&operation);
  return acquire != nullptr && !acquire->id ? acquire : nullptr;
}

bool is_not_an_attempt(const Check& check) { return !check.claim.counts_attempts; }

}  // namespace

void Recovery::on_answer(const OperationPtr& operation, Result& result) {
  if (!result.is_unanswered()) return;
  if (std::holds_alternative<Settle>(*operation) && enqueue(operation, kTriesIfUnknown))
    result.status = Status::queued;
  // Nobody will hear of this ticket, so if the store did issue it, its leases must not stay held.
  if (const Acquire* acquire = unclaimed(*operation);
      acquire != nullptr && acquire->ticket && result.in_doubt)
    enqueue(undoing(*acquire, {}, is_not_an_attempt));
}

void Recovery::on_late_result(const Operation& operation, const Result& result) {
  // One with a ticket was already queued to be cancelled, when it got no answer.
  const Acquire* acquire = unclaimed(operation);
  if (acquire == nullptr || acquire->ticket || !result.admitted) return;
  if (const OperationPtr refund = undoing(*acquire, result.outcomes, is_not_an_attempt))
    channel_.send_at_once(refund, channel_.patient_deadline(), [](Result&& /*result*/) {});
}

void Recovery::settle(const OperationPtr& settlement) {
  channel_.send_at_once(settlement, channel_.patient_deadline(),
                        [this, settlement](Result&& result) {
                          news_.on_answer(*settlement, result);
                          if (result.is_unanswered()) enqueue(settlement);
                        });
}

bool Recovery::enqueue(OperationPtr settlement, int tries_if_unknown) {
  if (backlog() >= kCapacity) return false;
  ++queued_[first_key(*settlement)];
  keep({.settlement = without_pushback(std::move(settlement)),
        .given_up_at = channel_.now() + kKeptFor,
        .tries_if_unknown = tries_if_unknown});
  return true;
}

void Recovery::keep(Item item) {
  waiting_.push_back(std::move(item));
  if (std::exchange(retry_is_due_, true)) return;
  channel_.after(kRetryInterval, [this] {
    retry_is_due_ = false;
    retry();
  });
}

void Recovery::forget(const Item& item) {
  const auto count = queued_.find(first_key(*item.settlement));
  if (--count->second == 0) queued_.erase(count);
}

void Recovery::retry() {
  const Micros now = channel_.now();
  for (Item& item : std::exchange(waiting_, {})) {
    if (item.given_up_at <= now) {
      forget(item);
    } else if (being_sent_ >= kMostRetriesAtOnce || now < item.not_before ||
               !channel_.reachable(first_key(*item.settlement))) {
      keep(std::move(item));
    } else {
      ++being_sent_;
      channel_.send(item.settlement, channel_.patient_deadline(),
                    [this, item](Result&& result) { on_retried(item, result); });
    }
  }
}

void Recovery::on_retried(Item item, const Result& result) {
  --being_sent_;
  news_.on_answer(*item.settlement, result);
  const bool may_become_known =
      result.status == Status::unknown_ticket && item.tries_if_unknown-- > 0;
  if (may_become_known) item.not_before = channel_.now() + kPauseIfUnknown;
  if (may_become_known || result.is_unanswered()) {
    keep(std::move(item));
  } else {
    forget(item);
  }
}

}  // namespace sluice::detail
