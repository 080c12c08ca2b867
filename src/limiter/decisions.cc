#include "limiter/decisions.h"

#include <array>

#include "support/access.h"

namespace sluice {

// Out of line, so that a new one is not first filled with zeros.
LimitStatus::LimitStatus() noexcept = default;

std::string_view to_string(Reason reason) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"ok", "over_limit", "exceeds_capacity", "store_unavailable", "invalid_request",
       "id_conflict", "too_many_waiters", "cancelled", "shutting_down", "overloaded", "blocked"});
  return kNames.at(static_cast<std::size_t>(reason));
}

}  // namespace sluice

namespace sluice::detail {
namespace {

using std::chrono::microseconds;

// When to come back after a failure whose end nobody knows.
constexpr std::chrono::seconds kRetryAfterFailure{1};

void describe(LimitStatus& status, const Check& check, const Outcome& outcome, Origin origin) {
  auto& data = Access::data(status);
  data.name = check.label.name;
  data.unit = check.label.unit;
  data.allowed = outcome.fits;
  data.shadow = check.claim.shadow;
  data.limit = origin.kind == Origin::Kind::failure_policy ? origin.limit : check.claim.quota.limit;
  data.limit -= outcome.standing.withheld;
  data.paused = outcome.standing.paused;
  data.remaining = outcome.remaining;
  data.used = origin.used(check, outcome);
  data.window = microseconds(check.is_lease() ? 0 : check.claim.quota.window);
  data.reset_after = microseconds(outcome.reset_after);
  data.retry_after = microseconds(std::max<Micros>(0, outcome.retry_after));
}

}  // namespace

void fill_decision(Decision& decision, Verdict& verdict) {
  if (verdict.reason == Reason::id_conflict) {
    decision = rejection(
        Reason::id_conflict,
        {.field = "id", .message = "id was already used with other attributes or another cost"});
    return;
  }
  const Checks& checks = *verdict.checks;
  auto& data = Access::data(decision);
  data.reason = verdict.reason;
  data.degraded = verdict.degraded && verdict.reason != Reason::overloaded;
  data.repeated = verdict.repeated && verdict.admitted();
  if (verdict.ticket) data.ticket = std::move(verdict.ticket);
  data.limits = std::vector<LimitStatus>(checks.size());
  bool never = false;
  bool blocked = false;
  for (std::size_t i = 0; i < checks.size(); ++i) {
    const Outcome& outcome = verdict.outcomes[i];
    describe(data.limits[i], checks[i], outcome, verdict.origin_of(i));
    if (checks[i].claim.shadow) continue;
    never = never || outcome.retry_after == Outcome::kNever;
    blocked = blocked || outcome.blocked;
    data.retry_after = std::max(data.retry_after, microseconds(outcome.retry_after));
    if (verdict.admitted()) data.wait = std::max(data.wait, microseconds(outcome.wait));
  }
  if (verdict.reason == Reason::over_limit && never) {
    data.reason = Reason::exceeds_capacity;
    data.retry_after = {};
  } else if (verdict.reason == Reason::over_limit && blocked) {
    data.reason = Reason::blocked;
  } else if (verdict.reason != Reason::over_limit && !verdict.admitted() && !verdict.id_cancelled) {
    overrule(decision, verdict.reason);
    data.message = verdict.error;
  }
}

Decision rejection(Reason reason, Fault fault) {
  Decision decision;
  auto& data = Access::data(decision);
  data.reason = reason;
  data.field = std::move(fault.field);
  data.message = std::move(fault.message);
  return decision;
}

void overrule(Decision& decision, Reason reason) {
  auto& data = Access::data(decision);
  data.reason = reason;
  data.retry_after = std::max<microseconds>(data.retry_after, kRetryAfterFailure);
  data.wait = {};
}

}  // namespace sluice::detail
