#include "store/operation.h"

namespace sluice::detail {

namespace {

const std::string& first_key_of(const Aside& aside) {
  return *for_verb(
      aside, [](const TradeNews& trade) { return &trade.list.key; },
      [](const Amend&) { return &journal_key(); },
      [](const ListAmendments&) { return &journal_key(); },
      [](const FollowJournal&) { return &journal_key(); },
      [](const ScanKeys& scan) { return &scan.place.server; });
}

}  // namespace

const std::string& journal_key() {
  static const auto* const key = new std::string("{all}journal");
  return *key;
}

const Checks& checks_of(const Operation& operation) {
  static const Checks none;
  return *for_verb(
      operation, [](const Acquire& acquire) { return &acquire.checks; },
      [](const Peek& peek) { return &peek.checks; },
      [](const Reset& reset) { return &reset.checks; },
      [](const Settle& settle) { return &settle.checks; },
      [](const Refund& refund) { return &refund.checks; },
      [](const Renew& renew) { return &renew.checks; }, [](const Attend&) { return &none; },
      [](const Aside&) { return &none; });
}

const Checks& request_behind(const Operation& operation) {
  static const Checks none;
  const auto whole = [](const auto& verb) { return verb.request ? &*verb.request : &verb.checks; };
  if (const auto* acquire = std::get_if<Acquire>(&operation)) return *whole(*acquire);
  if (const auto* peek = std::get_if<Peek>(&operation)) return *whole(*peek);
  return none;
}

const std::string& first_key(const Operation& operation) {
  const auto counter_or_id = [](const auto& verb) {
    return verb.checks.empty() ? &verb.id->key : &verb.checks.front().key;
  };
  return *for_verb(
      operation, [&](const Acquire& acquire) { return counter_or_id(acquire); },
      [&](const Peek& peek) { return counter_or_id(peek); },
      [](const Reset& reset) { return &reset.checks.front().key; },
      [](const Settle& settle) { return &settle.ticket.key; },
      [](const Refund& refund) { return &refund.checks.front().key; },
      [](const Renew& renew) { return &renew.ticket.key; },
      [](const Attend& attend) { return &attend.list.key; },
      [](const Aside& aside) { return &first_key_of(aside); });
}

bool is_repeatable(const Operation& operation) {
  return for_verb(
      operation,
      [](const Acquire& acquire) {
        // A denied id leaves no record, so its attempts would count again.
        return acquire.id && std::ranges::none_of(acquire.checks, [](const Check& check) {
                 return check.claim.counts_attempts;
               });
      },
      [](const Peek&) { return true; }, [](const Reset&) { return true; },
      [](const Settle&) { return true; }, [](const Refund&) { return false; },
      [](const Renew&) { return true; }, [](const Attend&) { return true; },
      [](const Aside&) { return true; });
}

bool is_divisible(const Operation& operation) {
  return checks_of(operation).size() > 1 &&
         for_verb(
             operation, [](const Acquire& acquire) { return !acquire.ticket && !acquire.id; },
             [](const Peek& peek) { return !peek.id; }, [](const Reset&) { return true; },
             [](const Settle&) { return false; }, [](const Refund&) { return true; },
             [](const Renew&) { return false; }, [](const Attend&) { return false; },
             [](const Aside&) { return false; });
}

OperationPtr without_pushback(OperationPtr settlement) {
  const auto has_pushback = [](const Check& check) { return check.claim.has_pushback(); };
  if (std::ranges::none_of(checks_of(*settlement), has_pushback)) return settlement;
  Settle late = std::get<Settle>(*settlement);
  for (Check& check : late.checks) check.claim.set_pushback({});
  return make_operation(std::move(late));
}

OperationPtr undoing(const Acquire& acquire, const Outcomes& outcomes,
                     absl::FunctionRef<bool(const Check&)> wanted) {
  if (acquire.ticket) {
    // Nobody holds this ticket, so its record need not outlive the retries.
    Settle settle{.checks = acquire.checks,
                  .ticket = {.key = acquire.ticket->key, .lifetime = kSecond}};
    for (const Check& check : acquire.checks)
      settle.actual.push_back(wanted(check) ? 0 : check.claim.cost);
    return make_operation(std::move(settle));
  }
  Refund refund;
  for (std::size_t i = 0; i < acquire.checks.size(); ++i) {
    if (outcomes[i].mark.at < 0 || !wanted(acquire.checks[i])) continue;
    refund.checks.push_back(acquire.checks[i]);
    refund.marks.push_back(outcomes[i].mark);
  }
  return refund.checks.empty() ? nullptr : make_operation(std::move(refund));
}

}  // namespace sluice::detail
