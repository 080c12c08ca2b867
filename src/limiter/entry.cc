#include "limiter/entry.h"

#include "limiter/blocking.h"
#include "limiter/decisions.h"
#include "limiter/matching.h"
#include "limiter/observer.h"
#include "limiter/request_ids.h"
#include "limiter/shards.h"
#include "limiter/tickets.h"
#include "support/access.h"

namespace sluice::detail {
namespace {

/// Whether the store's first answer, if it gives one, is the decision. Most requests are like this,
/// and they skip the machinery for the others.
bool is_plain(const Core& core, const Matched& request, const AcquireOptions& options) {
  const Operation& operation = request.operation;
  const Checks& checks = operation.checks;
  const auto& given = Access::data(options);
  if (checks.empty() || given.id || given.max_wait.count() > 0) return false;
  if (operation.verb == Verb::acquire && !request.ticketless && needs_ticket(checks)) return false;
  return std::ranges::all_of(checks, [&](const Check& check) {
    const bool held = given.hold && check.claim.quota.algorithm == Algorithm::leaky_bucket;
    const bool together =
        &check == &checks.front() ||
        core.store->partition(check.key) == core.store->partition(checks.front().key);
    return !held && together && !is_sharded(check) && !check.label.shortcuts.local();
  });
}

Micros observed_time(const Core& core) {
  return core.settings.observer ? core.scheduler().now() : 0;
}

Decision plain_decision(const Core& core, const Operation& operation, const Result& result,
                        Micros began) {
  Decision decision = decision_from(operation.checks, result.outcomes, result.admitted);
  if (core.settings.observer && operation.verb == Verb::acquire) {
    core.settings.observer->on_decision(operation.checks, decision, observed_time(core) - began);
  }
  return decision;
}

std::optional<Decision> decide_in_memory(const Core& core, const Matched& request,
                                         const AcquireOptions& options) {
  if (core.memory == nullptr || !is_plain(core, request, options)) return std::nullopt;
  const Micros began = observed_time(core);
  const Result result = core.memory->execute(request.operation);
  // A refusal changed nothing, so the long way can meet it again.
  if (result.status != Status::ok) return std::nullopt;
  return plain_decision(core, request.operation, result, began);
}

struct PlainCall {
  CorePtr core;
  Matched request;
  Limiter::DecisionCallback done;
  Micros began = 0;

  void answer(Result&& result) {
    if (result.status == Status::ok) {
      done(plain_decision(*core, request.operation, result, began));
    } else {
      start_acquisition(core, request, AcquireOptions().hold(false), std::move(done),
                        std::move(result));
    }
    // The store may keep the operation a while longer, but that must not keep the limiter.
    done = nullptr;
    core = nullptr;
  }
};

}  // namespace

std::optional<Fault> match(const Core& core, const Attributes& attributes, const Cost& cost,
                           const AcquireOptions& options, Matched& request) {
  if (auto fault = find_fault(options)) return fault;
  Operation& operation = request.operation;
  auto fault = core.rules.read(
      [&](const RuleSet& rules) { return match_rules(rules, attributes, cost, operation.checks); });
  if (const auto& id = Access::data(options).id; id && !fault) {
    operation.id = {
        .key = id_key(*id),
        .lifetime = to_micros(core.settings.id_lifetime) + longest_turn(operation.checks)};
    request.request_digest = request_digest(attributes, cost);
  }
  return fault;
}

void decide_async(const CorePtr& core, Matched&& request, const AcquireOptions& options,
                  Limiter::DecisionCallback done) {
  if (std::optional<Decision> decision = decide_in_memory(*core, request, options)) {
    done(std::move(*decision));
  } else if (is_plain(*core, request, options)) {
    const auto call = std::make_shared<PlainCall>(core, std::move(request), std::move(done),
                                                  observed_time(*core));

    core->store->submit({call, &call->request.operation},
                        [call](Result&& result) { call->answer(std::move(result)); });
  } else {
    start_acquisition(core, std::move(request), options, std::move(done));
  }
}

Decision decide_now(const CorePtr& core, Matched&& request, const AcquireOptions& options) {
  refuse_to_block_events();
  if (std::optional<Decision> decision = decide_in_memory(*core, request, options))
    return std::move(*decision);
  return wait_for<Decision>(
      [&](auto done) { decide_async(core, std::move(request), options, done); });
}

void refund(const CorePtr& core, const Checks& checks, std::function<void()> done) {
  auto whole = std::make_shared<Operation>(Operation{.verb = Verb::refund, .checks = checks});
  ShardSearch(checks).aim(whole->checks);
  for (Check& check : whole->checks) check.mark.at = Mark::kLatest;
  run_parts(*core->store, split(*core->store, whole),
            [core, whole, done = std::move(done)](Parts&& /*parts*/) {
              for (const Check& check : whole->checks) core->on_refund(check.key);
              done();
            });
}

}  // namespace sluice::detail
