#include "store/upkeep/arrears.h"

#include <fmt/format.h>

#include "store/receipt.h"
#include "store/tombstone.h"

namespace sluice::detail {
namespace {

constexpr Micros kPauseWhileSending = 2 * kMillisecond;
constexpr Micros kPauseWhileAway = 50 * kMillisecond;
// So that a long backlog does not crowd out new requests when the store returns.
constexpr std::size_t kMostRecordsAtOnce = 256;
/// The rest is kept for the counters that requests are waiting for.
constexpr std::size_t kMostInBackground = 64;
constexpr std::size_t kMostCountersInOneLook = 1024;
/// Requests wait for their counters' records, so past this many the ids are given up for one total.
constexpr std::size_t kMostAheadOfARequest = 128;
constexpr Micros kQuietAfterLoss = 10 * kSecond;
constexpr std::string_view kNoRoom = "the queue of them is full";

}  // namespace

void Arrears::add(LocalAnswer answer) {
  const auto& acquire = std::get<Acquire>(*answer.asked);
  const bool is_plain = !acquire.id && !acquire.ticket;
  for (std::size_t i = 0; answer.in_doubt && !is_plain && i < acquire.checks.size(); ++i) {
    // If the call did run, nothing takes its attempt back.
    if (acquire.checks[i].claim.counts_attempts) answer.charges[i].amount = 0;
  }
  const bool has_charges =
      std::ranges::any_of(answer.charges, [](const TimedAmount& one) { return one.amount > 0; });
  const bool needs_witness = is_plain && answer.in_doubt && has_charges;
  const bool needs_debt = needs_witness || (answer.admitted && !is_plain);
  const std::scoped_lock lock(mutex_);
  const Micros now = channel_.now();
  if (has_charges)
    all_due_since_ =
        std::max<Micros>(all_due_since_, now + (needs_witness ? channel_.timeout() : 0));
  if (needs_debt && ledger_.make_room_for_debt(now)) {
    Debt debt(answer.asked, std::move(answer.charges), answer.outcomes, now);
    // A call with a ticket and no id is cancelled, and so leaves no doubt.
    if (answer.in_doubt && (is_plain || acquire.id)) debt.doubt(now);
    const bool is_final = debt.is_final();
    const Number number = ledger_.add(std::move(debt));
    if (is_final) ledger_.note_final(number);
    if (is_plain) {
      witnessed_.insert(number);
      channel_.after(0, [this, number] { send_witness(number); });
    } else {
      ledger_.make_due(number);
    }
  } else if ((needs_debt && answer.in_doubt) ||
             !ledger_.add_to_sums(acquire.checks, answer.charges, now)) {
    note_loss(kNoRoom);
  }
  after_change();
}

void Arrears::send_witness(Number number) {
  Lock lock(mutex_);
  const Debt* debt = ledger_.find(number);
  if (debt == nullptr) return;
  OperationPtr witness = debt->witness();
  lock.unlock();
  channel_.send_at_once(std::move(witness), channel_.now() + channel_.timeout(),
                        [this, number](Result&& result) { on_witness(number, result); });
}

void Arrears::on_witness(Number number, const Result& result) {
  const std::scoped_lock lock(mutex_);
  if (ledger_.find(number) == nullptr) return;
  if (result.in_doubt) {
    ledger_.make_due(number);
  } else {
    // The witness never left, or went by a new connection. So the call's own connection was closed
    // before its reply, and the call most likely ran.
    witnessed_.erase(number);
    ledger_.remove(number);
  }
  after_change();
}

bool Arrears::on_late_result(const Operation& operation, const Result& result) {
  const std::scoped_lock lock(mutex_);
  const std::optional<Number> number = ledger_.find_origin(operation);
  if (!number || witnessed_.erase(*number) == 0) return false;
  Debt& debt = *ledger_.find(*number);
  const bool charge_stays = result.admitted && debt.is_whole();
  if (result.status == Status::ok)
    debt.take_back([&](const Check& check) { return charge_stays || check.claim.counts_attempts; });
  fold(*number);
  after_change();
  return charge_stays;
}

bool Arrears::take_back(const Operation& asked, absl::FunctionRef<bool(const Check&)> wanted) {
  const std::scoped_lock lock(mutex_);
  const auto& acquire = std::get<Acquire>(asked);
  const std::optional<Number> number = ledger_.find_origin(asked);
  if (!number) {
    for (const Check& check : acquire.checks) {
      if (!acquire.ticket && !acquire.id && wanted(check)) ledger_.subtract_from_sum(check);
    }
    return false;
  }
  Debt& debt = *ledger_.find(*number);
  if (!acquire.ticket || acquire.id || !debt.may_be_recorded()) debt.take_back(wanted);
  if (debt.may_be_recorded() && !acquire.id) return false;
  // An admission with an id is taken back only because another copy of the request owns the id.
  fold(*number);
  after_change();
  return true;
}

void Arrears::settle(const OperationPtr& settlement, std::span<const Micros> spans) {
  const std::scoped_lock lock(mutex_);
  const std::optional<Number> number = ledger_.find_ticket(first_key(*settlement));
  if (!number) {
    channel_.after(0, [this, passed = readdressed(settlement)] { pass_on(passed); });
    return;
  }
  Debt& debt = *ledger_.find(*number);
  debt.settle(settlement, spans, channel_.now());
  if (debt.is_final()) debt.acquire().id ? ledger_.note_final(*number) : fold(*number);
  after_change();
}

void Arrears::renew(const OperationPtr& renewal) {
  const std::scoped_lock lock(mutex_);
  if (const std::optional<Number> number = ledger_.find_ticket(first_key(*renewal))) {
    ledger_.find(*number)->renew_leases(channel_.now());
    return;
  }
  channel_.after(0, [this, passed = readdressed(renewal)] {
    channel_.send(passed, channel_.now() + channel_.timeout(), [](Result&& /*result*/) {});
  });
}

bool Arrears::send_for(const Checks& checks) {
  Lock lock(mutex_);
  for (const Check& check : checks) {
    if (being_sent_ >= kMostRecordsAtOnce) break;
    if (!ledger_.thin_out(check.key, kMostAheadOfARequest, channel_.now())) note_loss(kNoRoom);
    for (const Number number :
         ledger_.take_due(check.key, kMostRecordsAtOnce - being_sent_, channel_.now()))
      send(number, lock);
  }
  after_change();
  return std::ranges::none_of(checks,
                              [&](const Check& check) { return ledger_.has_due(check.key); });
}

bool Arrears::send_some() {
  Lock lock(mutex_);
  bool sent = false;
  for (auto left = std::min(kMostCountersInOneLook, ledger_.counters_due());
       left > 0 && being_sent_ < kMostInBackground && ledger_.counters_due() > 0; --left) {
    const std::string key = last_key_ = ledger_.key_after(last_key_);
    if (!channel_.reachable(key)) {
      ledger_.tidy(key, channel_.now());
      continue;
    }
    sent = true;
    for (const Number number :
         ledger_.take_due(key, kMostInBackground - being_sent_, channel_.now()))
      send(number, lock);
  }
  after_change();
  return sent;
}

void Arrears::send(Number number, Lock& lock) {
  Debt* debt = ledger_.find(number);
  if (debt == nullptr) return;
  const Micros now = channel_.now();
  const Acquire& acquire = debt->acquire();
  // The first call's ticket has the same key, and its cancellation must not hit this one.
  if (acquire.ticket && !debt->may_be_recorded() && recovery_.has_queued(*acquire.ticket)) {
    ledger_.make_due(number);
    return;
  }
  witnessed_.erase(number);
  if (debt->is_given_up(now)) note_loss("Redis may have them already");
  OperationPtr recording = debt->is_given_up(now) ? nullptr : debt->recording(now);
  if (!recording) {
    ledger_.remove(number);
    return;
  }
  const OperationPtr settlement = debt->closing();
  const Sending sending{.number = number,
                        .with_settlement = settlement != nullptr,
                        .is_new_sum = debt->is_final() && !acquire.ticket && !acquire.id};
  debt->doubt(now);
  ledger_.make_not_due(number);
  const Micros deadline = std::min(channel_.patient_deadline(), debt->first_end(now));
  ++being_sent_;
  lock.unlock();
  channel_.send_at_once(std::move(recording), deadline,
                        [this, sending](Result&& result) { on_recorded(sending, result); });
  if (settlement) pass_on(settlement);
  lock.lock();
}

void Arrears::on_recorded(Sending sending, const Result& result) {
  const Number number = sending.number;
  Lock lock(mutex_);
  --being_sent_;
  if (ledger_.find(number) == nullptr) return;
  OperationPtr settlement;
  if (result.is_unanswered() && !result.in_doubt && sending.is_new_sum) {
    fold(number);
  } else if (result.is_unanswered()) {
    ledger_.make_due(number);
  } else {
    if (result.status == Status::refused) note_loss(result.error);
    const Debt& debt = *ledger_.find(number);
    if (result.earlier) adopt_ticket(debt, *result.earlier);
    if (debt.settlement()) settlement = readdressed(debt.settlement());
    if (sending.with_settlement && settlement == debt.settlement()) settlement = nullptr;
    ledger_.remove(number);
  }
  after_change();
  lock.unlock();
  if (settlement) pass_on(settlement);
}

void Arrears::pass_on(const OperationPtr& settlement) {
  last_seen_.note_overruns(std::get<Settle>(*settlement), channel_.now());
  recovery_.settle(settlement);
}

// The caller may never have seen the first ticket, so its own has to settle that one.
void Arrears::adopt_ticket(const Debt& debt, const Admission& first) {
  const Acquire& own = debt.acquire();
  if (!own.ticket || !own.id || first.request_digest.empty() || is_tombstone(first) ||
      first.receipt == own.admission->receipt)
    return;
  const Checks checks = read_receipt(first.receipt).value_or(Checks());
  if (!first.ticketed || first.request_digest != own.admission->request_digest ||
      !std::ranges::equal(checks, own.checks, {}, &Check::key, &Check::key)) {
    note_loss("an id among them was already recorded with other charges");
    return;
  }
  const Micros now = channel_.now();
  while (first_tickets_.review_one(first_tickets_.size() < Ledger::kMostDebts ? now : INT64_MAX)) {
  }
  first_tickets_.put(own.ticket->key, ticket_key(first.receipt, checks),
                     now + own.ticket->lifetime);
}

OperationPtr Arrears::readdressed(const OperationPtr& operation) {
  const auto* first = first_tickets_.find(first_key(*operation));
  if (first == nullptr) return operation;
  Operation copy = *operation;
  auto* settle = std::get_if<Settle>(&copy);
  (settle != nullptr ? settle->ticket : std::get<Renew>(copy).ticket).key = first->value;
  return make_operation(std::move(copy));
}

void Arrears::fold(Number number) {
  if (!ledger_.fold(number, channel_.now())) note_loss(kNoRoom);
}

void Arrears::note_loss(std::string_view why) {
  ++lost_;
  const Micros now = channel_.now();
  if (now < quiet_until_) return;
  quiet_until_ = now + kQuietAfterLoss;
  channel_.after(0,
                 [this, line = fmt::format("some admissions of an outage will not be recorded in "
                                           "Redis: {}",
                                           why)] { channel_.log(LogLevel::warning, line); });
}

void Arrears::after_change() {
  size_ = ledger_.size();
  if (ledger_.counters_due() > 0 && !std::exchange(timer_is_set_, true))
    channel_.after(kPauseWhileSending, [this] { on_timer(); });
}

void Arrears::on_timer() {
  const bool sent = send_some();
  const std::scoped_lock lock(mutex_);
  timer_is_set_ = ledger_.counters_due() > 0;
  if (timer_is_set_) {
    channel_.after(sent || being_sent_ > 0 ? kPauseWhileSending : kPauseWhileAway,
                   [this] { on_timer(); });
  }
}

}  // namespace sluice::detail
