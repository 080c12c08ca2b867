#include "store/upkeep/debt.h"

#include "rules/keys.h"
#include "store/receipt.h"
#include "support/crypto.h"

namespace sluice::detail {
namespace {

constexpr Micros kMadeUpIdLifetime = 900 * kSecond;

/// Makes a claim that is charged with or without room, neither meets a block nor starts one, and is
/// no member's.
void force(Claim& claim) {
  claim.block = nullptr;
  claim.sharing = nullptr;
  if (claim.quota.algorithm == Algorithm::concurrency) {
    claim.quota.limit = kMaxAmount;
  } else {
    claim.shadow = claim.counts_attempts = true;
    claim.quota.limit = std::max<Amount>(1, claim.quota.limit);
  }
}

}  // namespace

Debt::Debt(OperationPtr origin, TimedAmounts charges, const Outcomes& told, Micros now)
    : origin_(std::move(origin)), charges_(std::move(charges)) {
  if (const std::optional<Record>& own = acquire().id) {
    id_ = *own;
    own_id_until_ = now + id_.lifetime;
    Admission admission = *acquire().admission;
    admission.outcomes = told;
    admission_ = std::make_shared<const Admission>(std::move(admission));
  }
}

void Debt::take_new_id() {
  const Checks& checks = acquire().checks;
  id_ = {.key = std::string(tag_of(checks.front().key)) + "#id:" + to_base64url(random_bytes(16)),
         .lifetime = kMadeUpIdLifetime};
  admission_ = std::make_shared<const Admission>(
      Admission{.receipt = write_receipt(checks), .outcomes = Outcomes(checks.size())});
  own_id_until_ = 0;
}

bool Debt::is_whole() const {
  return std::ranges::equal(acquire().checks, charges_, [](const Check& check, TimedAmount charge) {
    return check.claim.shadow || charge.amount == check.claim.cost;
  });
}

void Debt::doubt(Micros now) {
  if (!admission_) take_new_id();
  if (!doubted_until_) doubted_until_ = now + id_.lifetime;
}

void Debt::settle(const OperationPtr& settlement, std::span<const Micros> spans, Micros now) {
  settlement_ = closing_ = without_pushback(settlement);
  if (may_be_recorded()) return;
  // The final cost is recorded in place of the estimate, so the store need only close the ticket.
  Settle closing = std::get<Settle>(*settlement);
  // By the time that it arrives, clearing would also wipe out failures that came after it.
  closing.clears = false;
  for (std::size_t i = 0; i < charges_.size(); ++i) {
    closing.checks[i].claim.sharing = nullptr;
    const Amount estimate = closing.checks[i].claim.cost;
    const Amount delta = std::exchange(closing.actual[i], estimate) - estimate;
    TimedAmount& charge = charges_[i];
    const bool was_counted = charge.amount == estimate;
    if (!was_counted) continue;
    charge.amount = std::max<Amount>(0, (charge.until > now ? estimate : 0) + delta);
    if (delta > 0) charge.until = std::max(charge.until, now + spans[i]);
  }
  closing_ = make_operation(std::move(closing));
}

void Debt::renew_leases(Micros now) {
  for (std::size_t i = 0; i < charges_.size(); ++i) {
    const Check& check = acquire().checks[i];
    if (check.is_lease() && charges_[i].until > now)
      charges_[i].until = now + check.claim.quota.window;
  }
}

void Debt::take_back(absl::FunctionRef<bool(const Check&)> wanted) {
  for (std::size_t i = 0; i < charges_.size(); ++i) {
    if (wanted(acquire().checks[i])) charges_[i].amount = 0;
  }
}

OperationPtr Debt::witness() const {
  return make_operation(Acquire{.id = id_, .admission = admission_});
}

OperationPtr Debt::recording(Micros now) {
  Acquire forced{.checks = acquire().checks, .ticket = acquire().ticket};
  for (std::size_t i = 0; i < charges_.size(); ++i) {
    Claim& claim = forced.checks[i].claim;
    claim.cost = charges_[i].until > now ? charges_[i].amount : 0;
    force(claim);
  }
  const bool has_own_id = own_id_until_ > now;
  if (first_end(now) == INT64_MAX && !has_own_id && is_final()) return nullptr;
  // An id that has lapsed may belong to another request by now.
  if (!may_be_recorded() && !has_own_id) take_new_id();
  forced.id = id_;
  forced.admission = admission_;
  return make_operation(std::move(forced));
}

Micros Debt::first_end(Micros now) const {
  Micros first = INT64_MAX;
  for (const TimedAmount& charge : charges_) {
    if (charge.amount > 0 && charge.until > now) first = std::min(first, charge.until);
  }
  return first;
}

}  // namespace sluice::detail
