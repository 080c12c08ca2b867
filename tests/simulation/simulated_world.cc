#include <array>
#include <map>

#include "rules/keys.h"
#include "rules/sharing.h"
#include "store/memory/memory_backend.h"
#include "store/redis/topology/slots.h"
#include "store/upkeep/upkeep.h"
#include "support/access.h"
#include "tests/simulation/dice.h"
#include "tests/simulation/world.h"

namespace sluice::simulation {
namespace {

using detail::Completion;
using detail::OperationPtr;
using detail::Result;
using detail::Status;

constexpr Micros kStart = 1'767'571'200 * kSecond;
constexpr Micros kTimeout = 100 * kMillisecond;

/// What the links of all instances share.
struct Network {
  const Scenario& scenario;
  std::shared_ptr<detail::ManualScheduler> clock;
  Dice dice{scenario.seed};
  detail::MemoryBackend memory{1'000'000, clock, [](LogLevel, std::string_view) {}};
  /// The instance of each call that failed, by time.
  std::multimap<Micros, std::size_t> failures;
};

/// One instance's connections. Like the Redis client, it keeps the order of the calls to a node,
/// answers each by its deadline, and leaves the rest to Upkeep.
class Link final : public detail::Backend, private detail::Channel {
 public:
  Link(Network& network, std::size_t instance) : network_(network), instance_(instance) {}

  void submit(OperationPtr operation, Micros deadline, Completion done) override {
    Completion noted = [this, operation, deadline,
                        done = std::move(done)](Result&& result) mutable {
      upkeep_->on_answer(operation, deadline, now(), result);
      done(std::move(result));
    };
    start(std::move(operation), deadline, std::move(noted), true);
  }
  [[nodiscard]] const std::shared_ptr<detail::Scheduler>& scheduler() const override {
    return clock_;
  }
  [[nodiscard]] Micros timeout() const override { return kTimeout; }
  [[nodiscard]] bool is_partitioned() const override { return network_.scenario.nodes > 1; }
  [[nodiscard]] int partition(std::string_view key) const override {
    // Few slots, so that keys with different tags now and then share one.
    return network_.scenario.nodes > 1 ? detail::cluster_slot(key) % 12 : 0;
  }
  [[nodiscard]] std::int64_t instances() const override {
    return static_cast<std::int64_t>(network_.scenario.instances);
  }
  [[nodiscard]] const detail::Amendments& amendments() const override {
    return upkeep_->follower().amendments();
  }
  [[nodiscard]] detail::Upkeep* upkeep() const override { return upkeep_.get(); }
  void log(LogLevel /*level*/, std::string_view /*message*/) const override {}

 private:
  struct Call {
    OperationPtr operation;
    Micros deadline = 0;
    Completion done;
    int slot = 0;
    bool in_doubt = false;
  };
  using CallPtr = std::shared_ptr<Call>;

  [[nodiscard]] Micros now() const override { return clock_->now(); }
  [[nodiscard]] Micros store_time() const override { return now(); }
  void after(Micros delay, std::function<void()> action) override {
    at(now() + delay, std::move(action));
  }
  [[nodiscard]] bool reachable(std::string_view key) const override {
    return is_answering(partition(key));
  }
  void send(OperationPtr operation, Micros deadline, Completion done) override {
    start(std::move(operation), deadline, std::move(done), false);
  }
  void send_at_once(OperationPtr operation, Micros deadline, Completion done) override {
    send(std::move(operation), deadline, std::move(done));
  }

  [[nodiscard]] bool is_answering(int slot) const {
    using enum Fault::Kind;
    return std::ranges::none_of(
        std::array{down, loses_requests, loses_replies, delays_requests, delays_replies},
        [&](Fault::Kind kind) { return suffers(kind, slot); });
  }

  static std::vector<std::string> keys_of(const detail::Operation& operation) {
    std::vector<std::string> keys;
    for (const auto& check : checks_of(operation)) {
      keys.push_back(check.key);
      if (!check.claim.sharing) continue;
      for (const std::string& key : shared_keys(check)) {
        if (!key.empty()) keys.push_back(key);
      }
    }
    const auto add = [&](const std::optional<detail::Record>& record) {
      if (record) keys.push_back(record->key);
    };
    for_verb(
        operation,
        [&](const detail::Acquire& acquire) {
          add(acquire.ticket);
          add(acquire.id);
        },
        [&](const detail::Peek& peek) { add(peek.id); }, [](const detail::Reset&) {},
        [&](const detail::Settle& settle) { add(settle.ticket); }, [](const detail::Refund&) {},
        [&](const detail::Renew& renew) { add(renew.ticket); },
        [&](const detail::Attend& attend) { add(attend.list); },
        [&](const detail::Aside&) { keys.push_back(first_key(operation)); });
    return keys;
  }

  [[nodiscard]] int slot_of(const detail::Operation& operation) const {
    const std::vector<std::string> keys = keys_of(operation);
    for (const std::string& key : keys) {
      if (partition(key) != partition(keys.front()))
        throw std::logic_error("one operation has keys in two partitions");
    }
    return partition(keys.at(0));
  }

  [[nodiscard]] std::size_t node_of(int slot) const {
    return static_cast<std::size_t>(slot) % network_.scenario.nodes;
  }

  [[nodiscard]] bool suffers(Fault::Kind kind, int slot) const {
    const Micros time = clock_->now() - kStart;
    return instance_ < network_.scenario.instances &&
           std::ranges::any_of(
               network_.scenario.faults,
               [&](const Fault& fault) {
                 return fault.kind == kind && fault.node == node_of(slot) && fault.from <= time &&
                        time < fault.until && fault.instance.value_or(instance_) == instance_;
               });
  }

  void at(Micros time, std::function<void()> action) { clock_->at(time, std::move(action)); }

  /// When something that is sent now arrives, which is never before what was sent earlier.
  Micros arrival(Micros& previous, bool delayed) {
    const Micros usual = instance_ < network_.scenario.instances ? network_.scenario.latency : 100;
    const Micros most = delayed ? 2 * kTimeout : usual;
    return previous = std::max(previous, clock_->now() + network_.dice.between(most / 4, most));
  }

  void start(OperationPtr operation, Micros deadline, Completion done, bool is_callers) {
    const int slot = slot_of(*operation);
    const auto call = std::make_shared<Call>(std::move(operation), deadline, std::move(done), slot);
    const bool down = suffers(Fault::Kind::down, slot) || deadline <= clock_->now();
    at(down ? clock_->now() : deadline, [this, call, was_answering = is_answering(slot)] {
      const bool is_busy = was_answering && is_answering(call->slot);
      answer(call, {.status = is_busy ? Status::overloaded : Status::unavailable,
                    .in_doubt = call->in_doubt,
                    .error = "no answer"});
    });
    if (down || (suffers(Fault::Kind::overloaded, slot) && network_.dice.percent(50))) return;
    is_callers ? transmit_in_turn(call) : transmit(call);
  }

  void transmit_in_turn(const CallPtr& call) {
    if (!call->done) return;
    if (upkeep_->clear_way_for(*call->operation)) {
      transmit(call);
    } else {
      after(kMillisecond, [this, call] { transmit_in_turn(call); });
    }
  }

  void transmit(const CallPtr& call) {
    call->in_doubt = true;
    if (suffers(Fault::Kind::loses_requests, call->slot)) return;
    at(arrival(last_request_[node_of(call->slot)],
               suffers(Fault::Kind::delays_requests, call->slot)),
       [this, call] { serve(call); });
  }

  void serve(const CallPtr& call) {
    if (clock_->now() > call->deadline) return;
    const Result result = execute(*call->operation, call->slot);
    if (suffers(Fault::Kind::loses_replies, call->slot)) {
      // The connection is cut, and the client sends again what cannot take effect twice.
      if (call->done && is_repeatable(*call->operation) && network_.dice.percent(50))
        transmit(call);
      return;
    }
    at(arrival(last_reply_[node_of(call->slot)], suffers(Fault::Kind::delays_replies, call->slot)),
       [this, call, result] {
         if (!call->done) upkeep_->on_late_result(*call->operation, result);
         answer(call, result);
       });
  }

  Result execute(const detail::Operation& operation, int slot) {
    const auto* acquire = std::get_if<detail::Acquire>(&operation);
    if (acquire != nullptr && !acquire->checks.empty() && suffers(Fault::Kind::refuses, slot) &&
        network_.dice.percent(50))
      return {.status = Status::refused, .error = "a key holds something else"};
    if (suffers(Fault::Kind::moves_slots, slot) && keys_of(operation).size() > 1) {
      if (is_divisible(operation)) return {.status = Status::scattered};
      return {.status = acquire != nullptr ? Status::refused : Status::unavailable,
              .error = "moving"};
    }
    detail::Outcomes untouched;
    if (acquire != nullptr && acquire->provisional)
      untouched = network_.memory.execute(detail::Peek{.checks = acquire->checks}).outcomes;
    Result result = network_.memory.execute(operation);
    result.if_refused.assign(untouched.begin(), untouched.end());
    return result;
  }

  void answer(const CallPtr& call, Result result) {
    if (!call->done) return;
    // No decision is put in doubt by a read of the amendments that failed.
    const auto* aside = std::get_if<detail::Aside>(call->operation.get());
    const bool counts = aside == nullptr || std::holds_alternative<detail::TradeNews>(*aside);
    if (!result.error.empty() && counts) network_.failures.emplace(clock_->now(), instance_);
    std::exchange(call->done, nullptr)(std::move(result));
  }

  Network& network_;
  std::size_t instance_;
  std::shared_ptr<detail::Scheduler> clock_ = network_.clock;
  std::map<std::size_t, Micros> last_request_;
  std::map<std::size_t, Micros> last_reply_;
  std::unique_ptr<detail::Upkeep> upkeep_ =
      std::make_unique<detail::Upkeep>(static_cast<Channel&>(*this));
};

class SimulatedWorld final : public World {
 public:
  explicit SimulatedWorld(const Scenario& scenario)
      : network_{.scenario = scenario, .clock = agenda} {
    agenda->move_to(kStart - kSecond);
    detail::seed_jitter(scenario.seed);
  }

  Store connect(std::size_t instance) override {
    const auto link = links_.emplace_back(std::make_shared<Link>(network_, instance));
    // As Store::redis does. The instances of a scenario have done so before its faults begin.
    bool has_tried = false;
    link->upkeep()->follower().refresh([&] { has_tried = true; });
    while (!has_tried) pass(kMillisecond / 2);
    return detail::Access::make<Store>(link);
  }
  Store connect_operator() override {
    return detail::Access::make<Store>(
        std::shared_ptr<detail::Backend>(std::shared_ptr<void>(), &network_.memory));
  }
  void begin() override { agenda->move_to(kStart); }
  [[nodiscard]] Micros now() const override { return agenda->now(); }
  void pass(Micros span) override { agenda->move_to(now() + span); }
  [[nodiscard]] Micros timeout() const override { return kTimeout; }
  [[nodiscard]] bool is_simulated() const override { return true; }
  [[nodiscard]] Amount failures(std::size_t instance, Micros from, Micros until) const override {
    return std::count_if(network_.failures.lower_bound(from), network_.failures.upper_bound(until),
                         [&](const auto& failure) { return failure.second == instance; });
  }

 private:
  Network network_;
  /// Kept here because what an instance has sent still arrives after it has stopped.
  std::vector<std::shared_ptr<detail::Backend>> links_;
};

}  // namespace

std::unique_ptr<World> simulated_world(const Scenario& scenario) {
  return std::make_unique<SimulatedWorld>(scenario);
}

}  // namespace sluice::simulation
