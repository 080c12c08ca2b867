#include "limiter/reset.h"

#include "limiter/decisions.h"
#include "limiter/matching.h"
#include "limiter/shards.h"

namespace sluice::detail {
namespace {

Verdict verdict_on(const Checks& checks, const Parts& parts) {
  for (const Part& part : parts) {
    if (part.result.status != Status::ok) return {.result = part.result};
  }
  Verdict verdict{.result = {.admitted = true}};
  for (const Check& check : checks) {
    const Quota& quota = check.claim.quota;
    const Amount room = std::visit([&](const auto& state) { return state.room(quota, 0); },
                                   unused_counter(quota.algorithm));
    verdict.result.outcomes.push_back({.fits = true, .remaining = quota.limit > 0 ? room : 0});
  }
  return verdict;
}

}  // namespace

void start_reset(const CorePtr& core, const Attributes& attributes,
                 const std::vector<std::string>& only, Limiter::DecisionCallback done) {
  const auto whole = std::make_shared<Operation>();
  whole->verb = Verb::reset;
  Checks checks;
  std::optional<Fault> fault = core->rules.read(
      [&](const RuleSet& rules) { return match_for_reset(rules, attributes, only, checks); });
  if (fault) {
    done(rejection(Reason::invalid_request, std::move(*fault)));
    return;
  }
  whole->checks = every_shard(checks);
  core->fallback.execute(*whole);
  run_parts(*core->store, split(*core->store, whole),
            [core, whole, checks, done = std::move(done)](Parts&& parts) {
              for (const Check& check : whole->checks) {
                core->tier.forget(check);
                core->room.nudge(check.key);
              }
              done(decision_from(checks, verdict_on(checks, parts)));
            });
}

}  // namespace sluice::detail
