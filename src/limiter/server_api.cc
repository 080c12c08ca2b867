#include "limiter/server_api.h"

#include "limiter/engine.h"
#include "limiter/tickets/ticket_keeper.h"
#include "store/redis/net/settings.h"
#include "store/upkeep/upkeep.h"
#include "support/access.h"
#include "support/crypto.h"

namespace sluice::detail {
namespace {

Core& core_of(const Limiter& limiter) { return Access::impl(limiter)->core(); }

Store open_store(const LimiterSetup& setup, const std::shared_ptr<Observer>& observer) {
  if (setup.redis_url.empty()) {
    return Access::make<Store>(std::shared_ptr<Backend>(
        std::make_shared<MemoryBackend>(setup.max_keys, make_steady_scheduler(), setup.log)));
  }
  RedisOptions redis = RedisOptions(setup.redis).log(setup.log);
  edit(Access::impl(redis)).on_batch = [observer](std::size_t calls) { observer->on_batch(calls); };
  return Store::redis(setup.redis_url, redis);
}

Limiter open_limiter(const LimiterSetup& setup, RuleSetPtr rules,
                     const std::shared_ptr<Observer>& observer) {
  const Store store = open_store(setup, observer);
  LimiterSettings settings = *Access::impl(setup.options);
  settings.max_local_keys = setup.max_keys;
  Limiter limiter(std::vector<Rule>{});
  Access::impl(limiter) = std::make_shared<Engine>(
      std::make_shared<Core>(Access::impl(store), std::move(rules), settings, observer));
  return limiter;
}

}  // namespace

ServerApi::ServerApi(const LimiterSetup& setup, RuleSetPtr rules,
                     const std::shared_ptr<Observer>& observer)
    : limiter_(open_limiter(setup, std::move(rules), observer)) {}

bool ServerApi::is_ready() const { return core_of(limiter_).context().store->ready(); }

LimiterState ServerApi::state() const {
  Core& core = core_of(limiter_);
  const Backend& store = *core.context().store;
  const auto* memory = dynamic_cast<const MemoryBackend*>(&store);
  const Occupancy occupancy = memory != nullptr ? memory->occupancy() : core.fallback().occupancy();
  const Arrears* arrears = store.upkeep() != nullptr ? &store.upkeep()->arrears() : nullptr;
  return {.in_memory = memory != nullptr,
          .ready = store.ready(),
          .trouble = store.trouble(),
          .instances = store.instances(),
          .waiters = core.waiting().waiters(),
          .memory_keys = occupancy.keys,
          .max_memory_keys = occupancy.max_keys,
          .memory_refusals = occupancy.refusals,
          .unrecorded = arrears != nullptr ? arrears->size() : 0,
          .never_recorded = arrears != nullptr ? arrears->lost() : 0,
          .overrides = store.amendments().size(Table::overrides),
          .bans = store.amendments().size(Table::bans)};
}

void ServerApi::reload(RuleSetPtr rules) const { core_of(limiter_).reload(std::move(rules)); }

bool ServerApi::has_bans() const { return amendments().size(Table::bans) > 0; }

std::optional<Decision> ServerApi::deny_if_banned(const Attributes& attributes,
                                                  Intent intent) const {
  return core_of(limiter_).deny_if_banned(attributes, intent);
}

const Amendments& ServerApi::amendments() const { return core_of(limiter_).context().amendments; }

void ServerApi::acquire(Checks checks, const AcquireOptions& options, Settles settles,
                        Limiter::DecisionCallback done) const {
  core_of(limiter_).decide_async(
      {.checks = std::move(checks), .ticketless = settles == Settles::no}, options,
      std::move(done));
}

void ServerApi::acquire_first(std::vector<Checks> alternatives, const AcquireOptions& options,
                              std::function<void(std::size_t, Decision)> done) const {
  core_of(limiter_).decide_first(std::move(alternatives), options, std::move(done));
}

void ServerApi::peek(Checks checks, Limiter::DecisionCallback done) const {
  core_of(limiter_).decide_async({.checks = std::move(checks), .intent = Intent::peek}, {},
                                 std::move(done));
}

void ServerApi::refund(Checks checks, std::function<void()> done) const {
  core_of(limiter_).refund(std::move(checks), std::move(done));
}

std::chrono::microseconds ServerApi::renewal_interval(const Ticket& ticket) {
  return std::chrono::microseconds(ticket ? Access::impl(ticket)->renewal_interval() : 0);
}

void ServerApi::settle(const Ticket& ticket, const Settlement& settlement,
                       Limiter::TicketCallback done) {
  Access::impl(ticket)->settle(settlement, std::move(done));
}

void ServerApi::settle(std::string_view ticket, const Settlement& settlement,
                       Limiter::TicketCallback done) const {
  core_of(limiter_).tickets().settle(from_base64url(ticket).value_or(""), settlement,
                                     std::move(done));
}

}  // namespace sluice::detail
