#include "limiter/tickets/tickets.h"

#include <array>

#include "limiter/decide/records.h"
#include "rules/matching.h"
#include "store/receipt.h"
#include "store/upkeep/upkeep.h"

namespace sluice::detail {
namespace {

TicketStatus status_of(const Part& part, bool others_are_open) {
  switch (part.result.status) {
    case Status::ok:
      return TicketStatus::ok;
    case Status::lease_lost:
      return TicketStatus::lease_lost;
    case Status::already_settled:
      return TicketStatus::already_settled;
    case Status::queued:
      return TicketStatus::queued;
    case Status::unknown_ticket:
      return others_are_open && std::ranges::any_of(checks_of(*part.operation), &Check::is_lease)
                 ? TicketStatus::lease_lost
                 : TicketStatus::unknown;
    default:
      return TicketStatus::store_unavailable;
  }
}

/// The status that matters most among the parts.
TicketStatus combined_status(const Parts& parts) {
  using enum TicketStatus;
  constexpr std::array kByWeight = {store_unavailable, queued, lease_lost, ok, already_settled};
  const bool any_open =
      std::ranges::any_of(parts, [](const Part& part) { return part.result.status == Status::ok; });
  for (const TicketStatus status : kByWeight) {
    const auto has_it = [&](const Part& part) { return status_of(part, any_open) == status; };
    if (std::ranges::any_of(parts, has_it)) return status;
  }
  return unknown;
}

}  // namespace

std::optional<Checks> Tickets::checks_in(std::string_view receipt) const {
  std::optional<Checks> checks = read_receipt(receipt);
  if (checks)
    rules_.read([&](const RuleSetPtr& rules) {
      match_again(*rules, past_overrides_, context_.amendments, *checks);
    });
  return checks;
}

void Tickets::settle(std::string_view receipt, const Settlement& settlement,
                     TicketDone done) const {
  if (find_fault(settlement.actual)) {
    done(TicketStatus::invalid_cost);
    return;
  }
  std::optional<Checks> checks = checks_in(receipt);
  if (!checks) {
    done(TicketStatus::unknown);
    return;
  }
  Settle settle{.checks = std::move(*checks), .clears = settlement.ending == Ending::success};
  settle.ticket = ticket_record(context_.settings, receipt, settle.checks);
  // A repeated id hands out the same ticket, so "already settled" must last as long as the id.
  settle.ticket.lifetime = to_micros(context_.settings.id_lifetime);
  for (Check& check : settle.checks) {
    settle.actual.push_back(settlement.final_cost(check));
    if (settlement.pushback.kind != Pushback::Kind::none)
      check.claim.set_pushback(settlement.pushback);
  }
  if (settlement.pushback.pause > 0) warn_if_nothing_pauses(settle.checks);
  run(make_operation(std::move(settle)), std::move(done));
}

void Tickets::warn_if_nothing_pauses(const Checks& checks) const {
  if (std::ranges::any_of(checks, [](const Check& check) { return check.claim.adapts(); }) ||
      has_warned_of_pause_.test_and_set())
    return;
  context_.store->log(LogLevel::warning,
                      "a call was settled as throttled with a retry time, which pauses nothing: "
                      "none of its rules has adapt");
}

void Tickets::renew(std::string_view receipt, TicketDone done) const {
  std::optional<Checks> checks = checks_in(receipt);
  if (!checks) {
    done(TicketStatus::unknown);
    return;
  }
  Record ticket = ticket_record(context_.settings, receipt, *checks);
  run(make_operation(Renew{.checks = std::move(*checks), .ticket = std::move(ticket)}),
      std::move(done));
}

void Tickets::cancel(std::string_view receipt, TicketDone done) const {
  std::optional<Checks> checks = checks_in(receipt);
  if (!checks) {
    done(TicketStatus::unknown);
    return;
  }
  Settle settle{.ticket = {.key = ticket_key(receipt, *checks),
                           .lifetime = to_micros(context_.settings.id_lifetime)}};
  settle.checks = std::move(*checks);
  for (const Check& check : settle.checks)
    settle.actual.push_back(check.label.count == Count::attempts ? check.claim.cost : 0);
  run(make_operation(std::move(settle)), std::move(done));
}

Checks Tickets::surely_cleared_by(const Parts& parts) const {
  Checks cleared;
  Upkeep* upkeep = context_.store->upkeep();
  for (const Part& part : parts) {
    const auto* settle = std::get_if<Settle>(part.operation.get());
    if (settle == nullptr || upkeep == nullptr) break;
    for (const Check& check : settle->checks) {
      if (settle->clears_key_of(check) &&
          upkeep->last_seen().is_open(settle->ticket, check, upkeep->now()))
        cleared.push_back(check);
    }
  }
  return cleared;
}

// A queued settlement may be an old success that is sent again, and that must clear nothing.
void Tickets::forget_cleared(const Parts& answered, const Checks& surely_cleared) const {
  for (const Part& part : answered) {
    const auto* settle = std::get_if<Settle>(part.operation.get());
    if (settle == nullptr) return;
    const Status status = part.result.status;
    for (const Check& check : settle->checks) {
      const bool was_open = status == Status::ok || status == Status::lease_lost ||
                            (status == Status::queued &&
                             std::ranges::count(surely_cleared, check.key, &Check::key) > 0);
      if (!settle->clears_key_of(check) || !was_open) continue;
      fallback_.reset(check);
      on_refund_(check.key);
    }
  }
}

void Tickets::run(const OperationPtr& whole, TicketDone done) const {
  Backend& store = *context_.store;
  const KeepAlive alive = context_.keep_alive();
  Parts parts = split(store, whole);
  for (Part& part : parts) fallback_.use_ticket(part);
  Checks cleared = surely_cleared_by(parts);
  run_parts(
      store, std::move(parts), store.next_deadline(),
      [this, alive, whole, cleared = std::move(cleared), done = std::move(done)](Parts&& answered) {
        forget_cleared(answered, cleared);
        const auto* settle = std::get_if<Settle>(whole.get());
        for (std::size_t i = 0; settle != nullptr && i < settle->checks.size(); ++i) {
          if (settle->actual[i] < settle->checks[i].claim.cost) on_refund_(settle->checks[i].key);
        }
        done(combined_status(answered));
      });
}

}  // namespace sluice::detail
