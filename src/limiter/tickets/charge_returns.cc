#include "limiter/tickets/charge_returns.h"

#include "limiter/decide/records.h"
#include "store/tombstone.h"

namespace sluice::detail {
namespace {

ChargeReturns::Answer answer_to(TicketStatus status) {
  using enum ChargeReturns::Answer;
  if (status == TicketStatus::ok || status == TicketStatus::lease_lost) return returned;
  return status == TicketStatus::queued || status == TicketStatus::store_unavailable
             ? store_unavailable
             : nothing_to_return;
}

bool was_refunded(const Part& part) {
  return part.result.status == Status::ok || part.result.status == Status::turn_kept;
}

}  // namespace

void ChargeReturns::give_back(const Admission& admission, Done done) const {
  if (admission.ticketed) {
    tickets_.cancel(admission.receipt,
                    [done = std::move(done)](TicketStatus status) { done(answer_to(status)); });
    return;
  }
  const Acquire charged{.checks = tickets_.checks_in(admission.receipt).value_or(Checks())};
  const auto is_returned = [](const Check& check) { return check.label.count != Count::attempts; };
  const OperationPtr whole = admission.from_counters || admission.has_marks
                                 ? undoing(charged, admission.outcomes, is_returned)
                                 : nullptr;
  if (!whole) {
    done(Answer::nothing_to_return);
    return;
  }
  const Record permit = refund_permit(context_.settings, admission.receipt, charged.checks);
  const auto own = make_tombstone();
  context_.store->submit_in_background(
      make_operation(Acquire{.id = permit, .admission = own}),
      [this, whole, permit, own, done = std::move(done)](Result&& result) {
        // After a lost reply it is sent again, and then the earlier record is this call's own.
        if (result.earlier ? result.earlier->receipt == own->receipt : result.admitted) {
          refund(whole, permit, done);
        } else {
          done(result.earlier ? Answer::nothing_to_return : Answer::store_unavailable);
        }
      });
}

void ChargeReturns::refund(const OperationPtr& whole, const Record& permit, Done done) const {
  Backend& store = *context_.store;
  run_parts(store, split(store, whole), store.next_deadline(),
            [this, &store, whole, permit, done = std::move(done)](Parts&& parts) {
              for (const Check& check : checks_of(*whole)) on_refund_(check.key);
              const auto may_have_run = [](const Part& part) {
                return was_refunded(part) || part.result.in_doubt;
              };
              if (std::ranges::any_of(parts, may_have_run)) {
                done(std::ranges::all_of(parts, was_refunded) ? Answer::returned
                                                              : Answer::store_unavailable);
                return;
              }
              store.submit_in_background(
                  make_operation(erasing(permit)),
                  [done](Result&& /*result*/) { done(Answer::store_unavailable); });
            });
}

}  // namespace sluice::detail
