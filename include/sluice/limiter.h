#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "sluice/admin.h"
#include "sluice/decision.h"
#include "sluice/request.h"
#include "sluice/rule.h"
#include "sluice/store.h"
#include "sluice/ticket.h"

namespace sluice {
namespace detail {
struct Access;
class Engine;
struct LimiterSettings;
}  // namespace detail

class LimiterOptions final {
 public:
  LimiterOptions();

  /// The most callers that may wait at once; default 100,000.
  LimiterOptions& max_waiters(std::size_t value);
  /// How long an admitted id is remembered; default 5 minutes.
  LimiterOptions& id_lifetime(std::chrono::milliseconds value);
  /// How long a ticket can be settled after its turn, its lease or its last renewal; default
  /// 15 minutes.
  LimiterOptions& ticket_lifetime(std::chrono::milliseconds value);
  /// The part of each limit, above 0 and up to 1, that OnFailure::local enforces here. By default
  /// the limit is divided among the instances last seen alive.
  LimiterOptions& local_share(double value);
  /// How long, and for how many requests, each OnFailure::allow rule stays open in one outage;
  /// default 1 minute and 100,000.
  LimiterOptions& allow_on_failure(std::chrono::milliseconds span, std::int64_t requests);

 private:
  friend detail::Access;
  std::shared_ptr<const detail::LimiterSettings> impl_;
};

/// Decides requests against rules. A thread-safe handle: copies share one limiter.
///
/// No call throws for a denial, a bad request or an outage; the result says what happened.
///
/// A callback runs exactly once: before the call returns, or later on one of the library's
/// threads. It must not throw or block. It may start asynchronous calls; a blocking call on a
/// library thread throws std::logic_error.
///
/// Destroying the last handle answers all waiters and lets calls under way finish.
class Limiter final {
 public:
  using DecisionCallback = std::function<void(Decision)>;
  using TicketCallback = std::function<void(TicketStatus)>;
  using StatusCallback = std::function<void(CallStatus)>;

  /// Keeps its counters in memory. Both constructors throw ConfigError for a bad rule.
  explicit Limiter(const std::vector<Rule>& rules);
  Limiter(const Store& store, const std::vector<Rule>& rules, const LimiterOptions& options = {});

  /// Decides every matching rule together and charges all or none. Blocks for at most the store's
  /// timeout, plus any turn in a leaky bucket or wait that `options` asks for.
  Decision acquire(const Attributes& attributes, const Cost& cost = {},
                   const AcquireOptions& options = {}) const;
  void acquire_async(const Attributes& attributes, DecisionCallback done) const;
  void acquire_async(const Attributes& attributes, const Cost& cost, DecisionCallback done) const;
  void acquire_async(const Attributes& attributes, const Cost& cost, const AcquireOptions& options,
                     DecisionCallback done) const;

  /// Runs `task` when the request is admitted and its turn has come; otherwise never. Tasks run
  /// one at a time, in order, on a thread of their own, where they may block and settle. The
  /// ticket is dropped when the task returns. The future gives the decision, or what the task
  /// threw.
  std::future<Decision> submit(const Attributes& attributes, const Cost& cost,
                               const AcquireOptions& options,
                               std::function<void(Decision&)> task) const;

  /// What `acquire` would answer, charging nothing and never waiting for a turn.
  Decision peek(const Attributes& attributes, const Cost& cost = {}) const;
  void peek_async(const Attributes& attributes, const Cost& cost, DecisionCallback done) const;

  /// Clears the counters and blocks of the matching rules, shared ones included; or of those among
  /// them that `only` names. The decision is allowed if that worked, and lists what was cleared.
  Decision reset(const Attributes& attributes, const std::vector<std::string>& only = {}) const;
  void reset_async(const Attributes& attributes, const std::vector<std::string>& only,
                   DecisionCallback done) const;

  /// Ticket::settle, for a detached ticket from any instance.
  [[nodiscard]] TicketStatus settle(std::string_view ticket, const Cost& actual = {},
                                    bool success = true) const;
  void settle_async(std::string_view ticket, const Cost& actual, bool success,
                    TicketCallback done) const;

  /// Ticket::settle_throttled, likewise.
  [[nodiscard]] TicketStatus settle_throttled(std::string_view ticket,
                                              std::chrono::milliseconds retry_after = {}) const;
  void settle_throttled_async(std::string_view ticket, std::chrono::milliseconds retry_after,
                              TicketCallback done) const;

  /// Extends a detached ticket and its leases.
  [[nodiscard]] TicketStatus renew(std::string_view ticket) const;
  void renew_async(std::string_view ticket, TicketCallback done) const;

  /// Takes back the admission of the request with this id, unless it is settled. That request and
  /// its copies get Reason::cancelled from then on, also if they have yet to arrive.
  CallStatus cancel(std::string_view id) const;
  void cancel_async(std::string_view id, StatusCallback done) const;

  // Overrides, credits and bans are kept in the store. A change is in force here when its call
  // returns, and on every other instance within a second. These calls block, and a list with one
  // bad item changes nothing.

  CallStatus set_overrides(const std::vector<StoredOverride>& changes) const;
  CallStatus set_bans(const std::vector<Ban>& changes) const;
  /// Raises one key's limit in a fixed window until its current period ends, once for each id.
  CallStatus credit(std::string_view rule, const Attributes& attributes, std::int64_t amount,
                    std::string_view id) const;
  /// The items of these two can be set again as they are.
  [[nodiscard]] Page<StoredOverride> overrides(std::string_view cursor = {}) const;
  [[nodiscard]] Page<Ban> bans(std::string_view cursor = {}) const;
  /// The keys of a rule in use that have reached the fraction `above` of their limit, in no order.
  [[nodiscard]] Page<KeyUsage> usage(std::string_view rule, double above = 0,
                                     std::string_view cursor = {}) const;

  /// Replaces the rules at once, keeping usage and tickets. Calls under way finish by the old
  /// rules. For a bad rule it throws ConfigError and changes nothing.
  void reload(const std::vector<Rule>& rules) const;

  /// Answers all waiters with Reason::shutting_down, and lets no new one wait. Requests that need
  /// no wait are still decided.
  void stop_waiting() const;

 private:
  friend detail::Access;
  std::shared_ptr<detail::Engine> impl_;
};

}  // namespace sluice
