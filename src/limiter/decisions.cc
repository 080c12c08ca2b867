#include "limiter/decisions.h"

#include <array>

#include "support/access.h"

namespace sluice {

std::string_view to_string(Reason reason) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"ok", "over_limit", "exceeds_capacity", "store_unavailable", "invalid_request",
       "id_conflict", "too_many_waiters", "cancelled", "shutting_down"});
  return kNames.at(static_cast<std::size_t>(reason));
}

}  // namespace sluice

namespace sluice::detail {
namespace {

using std::chrono::microseconds;

// When to come back after a failure whose end nobody knows.
constexpr std::chrono::seconds kRetryAfterFailure{1};

void describe(LimitStatus& status, const Check& check, const Outcome& outcome) {
  auto& data = Access::data(status);
  data.name = check.label.name;
  data.unit = check.label.unit;
  data.allowed = outcome.fits;
  data.shadow = check.claim.shadow;
  data.limit = check.claim.quota.limit;
  data.remaining = outcome.remaining;
  data.window = microseconds(check.is_lease() ? 0 : check.claim.quota.window);
  data.reset_after = microseconds(outcome.reset_after);
  data.retry_after = microseconds(std::max<Micros>(0, outcome.retry_after));
}

}  // namespace

Decision decision_from(const Checks& checks, const Outcomes& outcomes, bool admitted) {
  Decision decision;
  auto& data = Access::data(decision);
  data.limits.resize(checks.size());
  bool never = false;
  for (std::size_t i = 0; i < checks.size(); ++i) {
    const Outcome outcome = i < outcomes.size() ? outcomes[i] : Outcome{.fits = admitted};
    describe(data.limits[i], checks[i], outcome);
    if (checks[i].claim.shadow) continue;
    never = never || outcome.retry_after == Outcome::kNever;
    data.retry_after = std::max(data.retry_after, microseconds(outcome.retry_after));
    if (admitted) data.wait = std::max(data.wait, microseconds(outcome.wait));
  }
  data.reason = never ? Reason::exceeds_capacity : Reason::over_limit;
  if (admitted) data.reason = Reason::ok;
  if (never) data.retry_after = {};
  return decision;
}

Decision decision_from(const Checks& checks, const Verdict& verdict) {
  const Result& result = verdict.result;
  Decision decision = decision_from(checks, result.outcomes, result.admitted);
  auto& data = Access::data(decision);
  data.degraded = verdict.degraded;
  for (const Part& part : verdict.parts) {
    for (std::size_t i = 0; part.local && i < part.places.size(); ++i) {
      Access::data(data.limits[part.places[i]]).limit = part.operation->checks[i].claim.quota.limit;
    }
  }
  if (result.status != Status::ok) {
    overrule(decision, Reason::store_unavailable);
    data.degraded = true;
    data.message = result.error;
  }
  return decision;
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
