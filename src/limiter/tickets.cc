#include "limiter/tickets.h"

#include <array>

#include "limiter/matching.h"
#include "rules/keys.h"
#include "store/receipt.h"
#include "support/crypto.h"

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
      return others_are_open && std::ranges::any_of(part.operation->checks, &Check::is_lease)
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

std::shared_ptr<Operation> operation_on(const Core& core, std::string_view receipt, Verb verb) {
  std::optional<Checks> checks = read_receipt(receipt);
  if (!checks) return nullptr;
  auto operation = std::make_shared<Operation>();
  operation->verb = verb;
  operation->checks = std::move(*checks);
  core.rules.read([&](const RuleSet& rules) { refresh_quotas(rules, operation->checks); });
  operation->ticket = ticket_record(core, receipt, operation->checks);
  return operation;
}

void run_on_ticket(const CorePtr& core, const OperationPtr& whole, TicketDone done) {
  Parts parts = split(*core->store, whole);
  for (Part& part : parts) {
    core->fallback.use_ticket(part);
    if (part.local && core->fallback.has_twin(part.operation->ticket))
      core->store->submit(part.operation, [core](Result&& /*result*/) {});
  }
  run_parts(*core->store, std::move(parts),
            [core, whole, done = std::move(done)](Parts&& answered) {
              if (whole->verb == Verb::settle) {
                for (const Check& check : whole->checks) {
                  if (check.actual < check.claim.cost) core->on_refund(check.key);
                }
              }
              done(combined_status(answered));
            });
}

}  // namespace

bool needs_ticket(const Checks& checks) {
  return std::ranges::any_of(checks, [](const Check& check) {
    return check.is_lease() || check.label.counts_successes || check.label.unit != kRequests;
  });
}

Micros longest_turn(const Checks& checks) {
  Wide longest = 0;
  for (const Check& check : checks) {
    const Quota& quota = check.claim.quota;
    if (quota.algorithm != Algorithm::leaky_bucket || quota.limit == 0) continue;
    const Wide backlog = (Wide{quota.depth} * quota.window) + quota.depth_fraction;
    longest = std::max(longest, ceil_div(backlog, quota.limit));
  }
  return static_cast<Micros>(std::min<Wide>(longest, kLongestWait));
}

Record ticket_record(const Core& core, std::string_view receipt, const Checks& checks) {
  Micros held = longest_turn(checks);
  for (const Check& check : checks) {
    if (check.is_lease()) held = std::max(held, check.claim.quota.window);
  }
  return {.key = std::string(tag_of(checks.front().key)) + "#ticket:" + digest(receipt),
          .lifetime = held + to_micros(core.settings.ticket_lifetime)};
}

void settle_ticket(const CorePtr& core, std::string_view receipt, const Cost& actual, bool success,
                   TicketDone done) {
  if (find_fault(actual)) {
    done(TicketStatus::invalid_cost);
    return;
  }
  const std::shared_ptr<Operation> operation = operation_on(*core, receipt, Verb::settle);
  if (!operation) {
    done(TicketStatus::unknown);
    return;
  }
  // A repeated id hands out the same ticket, so "already settled" must last as long as the id.
  operation->ticket.lifetime = to_micros(core->settings.id_lifetime);
  for (Check& check : operation->checks) {
    const bool returned = check.is_lease() || (check.label.counts_successes && !success);
    check.actual = returned ? 0 : actual.find(check.label.unit).value_or(check.claim.cost);
  }
  run_on_ticket(core, operation, std::move(done));
}

void renew_ticket(const CorePtr& core, std::string_view receipt, TicketDone done) {
  if (const OperationPtr operation = operation_on(*core, receipt, Verb::renew)) {
    run_on_ticket(core, operation, std::move(done));
  } else {
    done(TicketStatus::unknown);
  }
}

}  // namespace sluice::detail
