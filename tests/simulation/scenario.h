#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "algorithms/quota.h"
#include "sluice/sluice.h"

// Everything that one seed decides before a run starts. Times count from the start of the run.
namespace sluice::simulation {

using detail::Algorithm;
using detail::Amount;
using detail::kMillisecond;
using detail::kSecond;
using detail::Micros;

/// Two tenants and three users make the calls. Tenant 0 is on the plan "pro".
struct Caller {
  int tenant = 0;
  int user = 0;

  [[nodiscard]] Attributes attributes() const;
};

struct RulePlan {
  enum class Key : std::uint8_t { none, tenant, user };

  std::string name;
  Algorithm algorithm = Algorithm::fixed_window;
  Key key = Key::none;
  /// The window or the lease.
  Micros window = 0;
  /// Nothing that is charged leaves during the run, so the final balance is known.
  bool lasting = false;
  bool monthly = false;
  bool from_first_request = false;
  bool strict = false;
  Amount buckets = 0;
  Amount limit = 0;
  /// The limit in the last edition of the rules.
  Amount later_limit = 0;
  /// The burst or the queue.
  Amount depth = 0;
  /// The limit of tenant 0, by an override on this attribute; empty for no override.
  std::string override_on;
  Amount override_limit = 0;

  bool counts_tokens = false;
  Count count = Count::admitted;
  bool shadow = false;
  OnFailure on_failure = OnFailure::local;
  Amount guard_limit = 0;
  Micros guard_window = 0;
  Micros denials = 0;
  Amount prefetch = 0;
  Amount shards = 1;
  bool clear_on_success = false;
  /// The steps. At most one rule of a scenario has any.
  std::vector<Micros> block;

  /// Whether it has `limit_from`, which only tenant 1 sends; and `anchor_from`, if it is monthly.
  bool takes_limit = false;
  bool anchored = false;
  /// Empty unless the rule is fair.
  std::string fair_by;
  bool adapts = false;
  /// Of all the scenario's changes to this rule.
  std::vector<Amount> stored_limits;
  Amount credits = 0;

  /// Tells this rule's counters apart.
  [[nodiscard]] int counter_of(Caller caller) const;
  /// What the editions of the file, or the caller's own request, may give.
  [[nodiscard]] std::vector<Amount> unamended_limits(Caller caller) const;
  [[nodiscard]] bool changes_limit() const {
    return limit != later_limit || !stored_limits.empty() || credits > 0;
  }
  [[nodiscard]] Amount least_limit(Caller caller) const;
  [[nodiscard]] Amount most_limit(Caller caller) const;
  [[nodiscard]] bool is_shared() const { return adapts || !fair_by.empty(); }
  [[nodiscard]] bool needs_ticket() const;
  [[nodiscard]] std::string yaml(int edition) const;
};

struct CallPlan {
  enum class Kind : std::uint8_t { acquire, peek, reset };
  enum class Ending : std::uint8_t { settle, settle_twice, drop };

  Micros at = 0;
  std::size_t instance = 0;
  Kind kind = Kind::acquire;
  Caller caller;
  Amount requests = 1;
  Amount tokens = 0;
  /// Calls with the same id are copies of one request.
  std::string id;
  Micros max_wait = 0;
  bool hold = true;
  std::optional<Micros> cancel_after;
  /// Its id is among the scenario's cancels.
  bool is_cancelled_by_id = false;

  /// How long a ticket is held, and what is then done with it.
  Micros work = 0;
  Ending ending = Ending::settle;
  std::size_t settler = 0;
  Amount actual_tokens = 0;
  bool success = true;
  /// Set if it is settled as throttled.
  std::optional<Micros> pause;
};

struct CancelPlan {
  Micros at = 0;
  std::size_t instance = 0;
  std::string id;
};

/// What an operator does. A ban names the caller's tenant and user.
struct Change {
  enum class Kind : std::uint8_t { ban, override, credit };

  Kind kind = Kind::ban;
  /// Negative for before the instances start.
  Micros at = 0;
  std::size_t rule = 0;
  Caller caller;
  Amount amount = 0;
  std::optional<Micros> lifetime;
};

struct Reload {
  Micros at = 0;
  std::size_t instance = 0;
  int edition = 0;
};

struct Fault {
  enum class Kind : std::uint8_t {
    down,
    loses_requests,
    loses_replies,
    delays_requests,
    delays_replies,
    /// It answers, but half of the calls never get their turn.
    overloaded,
    /// As when a key holds something that is not Sluice's.
    refuses,
    /// As while a Cluster slot is half moved.
    moves_slots,
  };

  Kind kind = Kind::down;
  Micros from = 0;
  Micros until = 0;
  std::size_t node = 0;
  /// Nothing means every instance.
  std::optional<std::size_t> instance;
};

struct Scenario {
  /// Edition 1 adds overrides that match no caller. Edition 2 also changes the limits.
  static constexpr int kEditions = 3;

  std::uint32_t seed = 0;
  std::size_t instances = 1;
  /// More than one makes the store a Cluster.
  std::size_t nodes = 1;
  /// The longest one-way trip to a healthy node.
  Micros latency = 0;
  /// In percent; 0 divides each limit among the instances.
  Amount local_share = 0;
  std::size_t max_waiters = 0;
  Micros duration = 0;
  std::vector<RulePlan> rules;
  std::vector<CallPlan> calls;
  std::vector<CancelPlan> cancels;
  std::vector<Reload> reloads;
  std::vector<Change> changes;
  std::vector<Fault> faults;

  [[nodiscard]] std::string yaml(int edition) const;
  [[nodiscard]] bool has_fault(Fault::Kind kind) const;
  [[nodiscard]] bool has_only(std::initializer_list<Fault::Kind> kinds) const {
    return std::ranges::all_of(
        faults, [&](const Fault& fault) { return std::ranges::count(kinds, fault.kind) > 0; });
  }
};

/// Cancels some of the ids of a scenario that has its calls.
void draw_cancels(Scenario& scenario);

/// All its calls start within `duration`.
Scenario draw_scenario(std::uint32_t seed, Micros duration);

}  // namespace sluice::simulation
