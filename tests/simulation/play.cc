#include <set>

#include "tests/simulation/amendments.h"
#include "tests/simulation/history.h"

namespace sluice::simulation {
namespace {

/// A limit that no run reaches, so that what remains of it tells what was used.
constexpr Amount kRoomy = 1'000'000;

class Player {
 public:
  Player(const Scenario& scenario, World& world)
      : scenario_(scenario),
        world_(world),
        history_{
            .scenario = scenario, .timeout = world.timeout(), .simulated = world.is_simulated()} {
    LimiterOptions options = LimiterOptions().max_waiters(scenario.max_waiters);
    if (scenario.local_share > 0)
      options.local_share(static_cast<double>(scenario.local_share) / 100);
    history_.prepared = world.now();
    if (!scenario.changes.empty())
      operator_ = Limiter(world.connect_operator(), parse_rules(scenario.yaml(0)));
    for (const Change& change : scenario.changes) {
      if (change.at < 0) make_change(operator_, scenario, change);
    }
    // The last instance takes no part until the ids are sent again.
    for (std::size_t instance = 0; instance <= scenario.instances; ++instance)
      limiters_.emplace_back(world.connect(instance), parse_rules(scenario.yaml(0)), options);
    world.begin();
    history_.start = world.now();
  }

  History run() {
    for (const CallPlan& plan : scenario_.calls) after(plan.at, [this, &plan] { start(plan); });
    for (const CancelPlan& plan : scenario_.cancels)
      after(plan.at, [this, &plan] { cancel(plan); });
    for (const Change& change : scenario_.changes) {
      if (change.at >= 0)
        after(change.at, [this, &change] { make_change(operator_, scenario_, change); });
    }
    for (const Reload& reload : scenario_.reloads) {
      after(reload.at, [this, &reload] {
        limiters_[reload.instance].reload(parse_rules(scenario_.yaml(reload.edition)));
      });
    }
    world_.pass(scenario_.duration * 11 / 10);
    for (const Limiter& limiter : limiters_) limiter.stop_waiting();
    if (history_.simulated) {
      world_.pass(3 * history_.timeout);
      history_.usage_when_quiet = read_usage();
    }
    finish_work();
    send_ids_again();
    // Long enough for queued settlements to be retried, and in a simulation for blocks to expire.
    world_.pass(history_.simulated ? 2 * kSecond : 150 * kMillisecond);
    limiters_.clear();
    history_.final_usage = read_usage();
    if (history_.simulated) world_.pass(5 * kSecond);
    count_failures();
    return std::move(history_);
  }

 private:
  void after(Micros span, std::function<void()> action) {
    ++unfinished_;
    world_.agenda->at(world_.now() + span, [this, action = std::move(action)] {
      --unfinished_;
      action();
    });
  }

  /// A callback for any thread, which runs `use` on the agenda with the time of the answer.
  template <typename Value, typename Use>
  std::function<void(Value)> answer_to(const Use& use) {
    ++unfinished_;
    return [this, use](Value value) {
      world_.agenda->at(world_.now(), [this, use, time = world_.now(),
                                       kept = std::make_shared<Value>(std::move(value))] {
        --unfinished_;
        use(*kept, time);
      });
    };
  }

  /// Gives up after a minute, and leaves the missing answers to be reported.
  void finish_work() {
    const Micros end = world_.now() + (60 * kSecond);
    while (unfinished_ > 0 && world_.now() < end) world_.pass(kMillisecond);
  }

  void start(const CallPlan& plan) {
    Call& call = history_.calls.emplace_back(Call{.plan = plan, .began = world_.now()});
    const Limiter& limiter = limiters_[plan.instance];
    const Cost cost = {{"requests", plan.requests}, {"tokens", plan.tokens}};
    const auto done = answer_to<Decision>(
        [this, &call](Decision& decision, Micros time) { on_decision(call, decision, time); });
    switch (plan.kind) {
      case CallPlan::Kind::acquire:
        limiter.acquire_async(plan.caller.attributes(), cost, options_for(plan), done);
        break;
      case CallPlan::Kind::peek:
        limiter.peek_async(plan.caller.attributes(), cost, done);
        break;
      case CallPlan::Kind::reset:
        limiter.reset_async(plan.caller.attributes(), {}, done);
        break;
    }
  }

  void cancel(const CancelPlan& plan) {
    Cancel& sent = history_.cancels.emplace_back(Cancel{.plan = plan});
    limiters_[plan.instance].cancel_async(
        plan.id, answer_to<CallStatus>([&sent](const CallStatus& status, Micros time) {
          ++sent.answers;
          sent.answered = time;
          sent.status = status;
        }));
  }

  AcquireOptions options_for(const CallPlan& plan) {
    AcquireOptions options;
    options.hold(plan.hold).max_wait(std::chrono::milliseconds(plan.max_wait / kMillisecond));
    if (!plan.id.empty()) options.id(plan.id);
    if (plan.cancel_after) {
      const auto stop = std::make_shared<std::stop_source>();
      options.stop_token(stop->get_token());
      after(*plan.cancel_after, [stop] { stop->request_stop(); });
    }
    return options;
  }

  void on_decision(Call& call, Decision& decision, Micros time) {
    ++call.answers;
    call.answered = time;
    call.reason = decision.reason();
    call.degraded = decision.degraded();
    call.repeated = decision.repeated();
    call.wait = decision.wait().count();
    call.retry_after = decision.retry_after().count();
    call.limits = decision.limits();
    call.has_ticket = static_cast<bool>(decision.ticket());
    if (!call.has_ticket) return;
    if (!call.plan.id.empty()) call.ticket = decision.ticket().detach();
    after(call.plan.work,
          [this, &call, ticket = std::make_shared<Ticket>(std::move(decision.ticket()))] {
            end_work(call, std::move(*ticket));
          });
  }

  void end_work(Call& call, Ticket ticket) {
    const CallPlan& plan = call.plan;
    call.ended = world_.now();
    call.lease_kept = ticket && !ticket.lost();
    if (plan.ending == CallPlan::Ending::drop) return;
    const std::string text = ticket ? ticket.detach() : call.ticket;
    // A ticket that a failure policy issued settles only on its own instance.
    const bool at_home = call.degraded || call.repeated;
    const Limiter& limiter = limiters_[at_home ? plan.instance : plan.settler];
    for (int times = plan.ending == CallPlan::Ending::settle_twice ? 2 : 1; times > 0; --times) {
      Call::Settlement& settlement =
          call.settlements.emplace_back(Call::Settlement{.began = call.ended});
      const auto done = answer_to<TicketStatus>([&settlement](TicketStatus status, Micros time) {
        ++settlement.answers;
        settlement.answered = time;
        settlement.status = status;
      });
      if (plan.pause) {
        limiter.settle_throttled_async(text, std::chrono::milliseconds(*plan.pause / kMillisecond),
                                       done);
      } else {
        limiter.settle_async(text, {{"tokens", plan.actual_tokens}}, plan.success, done);
      }
    }
  }

  /// First through each instance that had the id, and then through one that knows nothing of it.
  void send_ids_again() {
    for (std::size_t instance = 0; instance <= scenario_.instances; ++instance) {
      std::set<std::string> sent;
      for (CallPlan plan : scenario_.calls) {
        const bool had_it = plan.instance == instance || instance == scenario_.instances;
        if (plan.id.empty() || !had_it || !sent.insert(plan.id).second) continue;
        plan.instance = plan.settler = instance;
        plan.hold = false;
        plan.max_wait = plan.work = 0;
        plan.cancel_after.reset();
        start(plan);
      }
      finish_work();
    }
  }

  /// Reads the counters through rules of the same shape with far more room.
  Usage read_usage() {
    Usage usage;
    std::vector<Limiter> readers;
    const Store store = without_amendments(world_.connect(scenario_.instances));
    for (RulePlan rule : scenario_.rules) {
      if (!rule.lasting) continue;
      const bool queues = rule.algorithm == Algorithm::leaky_bucket;
      rule.limit = queues || rule.algorithm == Algorithm::token_bucket ? rule.shards : kRoomy;
      rule.depth = queues ? kRoomy - 1 : kRoomy;
      rule.override_on.clear();
      rule.takes_limit = rule.adapts = false;
      rule.fair_by.clear();
      rule.block.clear();
      rule.guard_limit = rule.denials = rule.prefetch = 0;
      readers.emplace_back(store, parse_rules("rules: [" + rule.yaml(0) + "]"));
      for (int counter = 0; counter < 3; ++counter)
        read_counter(readers.back(), rule, counter, usage[{rule.name, counter}]);
    }
    finish_work();
    return usage;
  }

  void read_counter(const Limiter& reader, const RulePlan& rule, int counter, Amount& used) {
    // A cost that no shard can take makes the peek ask every shard.
    const Cost cost = {{"requests", 2 * kRoomy}, {"tokens", 2 * kRoomy}};
    reader.peek_async(Caller{.tenant = counter, .user = counter}.attributes(), cost,
                      answer_to<Decision>([=, &used](const Decision& decision, Micros) {
                        if (decision.degraded())
                          throw std::runtime_error("cannot read " + rule.name);
                        used = kRoomy - decision.limits().at(0).remaining();
                      }));
  }

  void count_failures() {
    // What a call gives back is sent as it ends, and has one more timeout to arrive.
    for (Call& call : history_.calls)
      call.failures =
          world_.failures(call.plan.instance, call.began, call.answered + (2 * history_.timeout));
    for (std::size_t instance = 0; instance <= scenario_.instances; ++instance)
      history_.failures += world_.failures(instance, history_.start, world_.now());
  }

  const Scenario& scenario_;
  World& world_;
  History history_;
  std::vector<Limiter> limiters_;
  Limiter operator_{std::vector<Rule>()};
  /// Planned actions and awaited answers.
  std::int64_t unfinished_ = 0;
};

}  // namespace

History play(const Scenario& scenario, World& world) { return Player(scenario, world).run(); }

}  // namespace sluice::simulation
