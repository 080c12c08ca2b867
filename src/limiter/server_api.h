#pragma once

#include <functional>
#include <memory>
#include <string>

#include "limiter/decide/settings.h"
#include "limiter/observer.h"
#include "rules/rule_set.h"
#include "rules/settlement.h"
#include "sluice/limiter.h"

// All that the server uses of the limiter beyond the public API. It includes no other header from
// limiter/ or store/.
namespace sluice::detail {

class Amendments;

struct LimiterSetup {
  /// Empty keeps the counters in memory.
  std::string redis_url;
  RedisOptions redis;
  /// The most counters in memory: all of them, or with Redis those of an outage.
  std::size_t max_keys = 1'000'000;
  LogHandler log;
  LimiterOptions options;
};

struct LimiterState {
  bool in_memory = false;
  bool ready = false;
  /// Why it is not ready.
  std::string trouble;
  std::int64_t instances = 0;
  std::size_t waiters = 0;
  /// Counters in memory, the most that there may be, and how often one more was refused.
  std::size_t memory_keys = 0;
  std::size_t max_memory_keys = 0;
  std::uint64_t memory_refusals = 0;
  /// Records of an outage's admissions that Redis has yet to get, and that it never will.
  std::size_t unrecorded = 0;
  std::uint64_t never_recorded = 0;
  /// As this instance knows them, with some that have ended and are not yet removed.
  std::size_t overrides = 0;
  std::size_t bans = 0;
};

/// Decides checks that the caller has matched itself, and may have changed. Thread-safe. Each
/// callback runs once, on any thread, and must not block.
class ServerApi {
 public:
  /// Whether the caller will be there to settle when the call ends.
  enum class Settles : std::uint8_t { yes, no };

  /// Throws ConfigError. The rules' warnings are left to the caller to report.
  ServerApi(const LimiterSetup& setup, RuleSetPtr rules, const std::shared_ptr<Observer>& observer);
  explicit ServerApi(Limiter limiter) : limiter_(std::move(limiter)) {}

  /// The public API of the same limiter.
  [[nodiscard]] const Limiter& limiter() const { return limiter_; }
  [[nodiscard]] bool is_ready() const;
  [[nodiscard]] LimiterState state() const;
  void reload(RuleSetPtr rules) const;

  /// False if no request can be banned now. It is cheap.
  [[nodiscard]] bool has_bans() const;
  /// The denial, if a ban covers these attributes. Unless it is for a peek, it counts as a
  /// decision.
  [[nodiscard]] std::optional<Decision> deny_if_banned(const Attributes& attributes,
                                                       Intent intent = Intent::acquire) const;
  /// The stored overrides and credits, which matching needs.
  [[nodiscard]] const Amendments& amendments() const;

  /// The options must have no id.
  void acquire(Checks checks, const AcquireOptions& options, Settles settles,
               Limiter::DecisionCallback done) const;
  /// Admits the first of one or more alternatives that has room, or with `max_wait` the first that
  /// comes to have it. The others are charged nothing. `done` gets the place of the one that the
  /// decision is about. The caller must settle.
  void acquire_first(std::vector<Checks> alternatives, const AcquireOptions& options,
                     std::function<void(std::size_t, Decision)> done) const;
  void peek(Checks checks, Limiter::DecisionCallback done) const;
  /// Takes each check's cost off its counter's latest charge.
  void refund(Checks checks, std::function<void()> done) const;
  /// How often the ticket's holder should renew it. Zero for an empty ticket.
  [[nodiscard]] static std::chrono::microseconds renewal_interval(const Ticket& ticket);
  /// Ticket::settle without blocking. The ticket must not be empty.
  static void settle(const Ticket& ticket, const Settlement& settlement,
                     Limiter::TicketCallback done);
  /// The same for a detached ticket.
  void settle(std::string_view ticket, const Settlement& settlement,
              Limiter::TicketCallback done) const;

 private:
  Limiter limiter_;
};

}  // namespace sluice::detail
