#include <deque>
#include <set>
#include <thread>

#include "tests/conformance/fixture.h"

namespace sluice::test {
namespace {

using testing::ElementsAre;

class Waiting : public testing::Test {
 protected:
  struct Caller {
    std::stop_source stop;
    std::optional<Reason> reason;
    std::chrono::microseconds answered_at{-1};
    Decision decision;
  };

  void use(const std::vector<Rule>& rules, const LimiterOptions& options = {}) {
    clock = ManualClock();
    limiter = Limiter(Store::memory(MemoryOptions().clock(clock)), rules, options);
  }

  Caller& call(AcquireOptions options = {}, const Cost& cost = {}) {
    Caller& caller = callers.emplace_back();
    limiter.acquire_async({}, cost, options.stop_token(caller.stop.get_token()),
                          [this, &caller](Decision decision) {
                            caller.reason = decision.reason();
                            caller.answered_at = clock.now().time_since_epoch();
                            caller.decision = std::move(decision);
                          });
    return caller;
  }
  Caller& call_waiting(std::chrono::milliseconds patience, const Cost& cost = {}) {
    return call(AcquireOptions().max_wait(patience), cost);
  }

  [[nodiscard]] std::vector<std::chrono::microseconds> answer_times() const {
    std::vector<std::chrono::microseconds> times;
    times.reserve(callers.size());
    for (const Caller& caller : callers) times.push_back(caller.answered_at);
    return times;
  }

  ManualClock clock;
  std::deque<Caller> callers;
  Limiter limiter{std::vector<Rule>()};
};

TEST_F(Waiting, QueueAnswersEachCallerAtItsTurn) {
  use({Rule::leaky_bucket("r", 10, 1s).queue(2)});
  for (int i = 0; i < 4; ++i) call();
  EXPECT_EQ(callers[3].reason, Reason::over_limit);
  EXPECT_EQ(callers[3].decision.retry_after(), 100ms);
  clock.advance(1s);
  EXPECT_THAT(answer_times(), ElementsAre(0ms, 100ms, 200ms, 0ms));
}

TEST_F(Waiting, CancelledTurnIsReturnedOnlyFromTheEndOfTheQueue) {
  use({Rule::leaky_bucket("r", 10, 1s).queue(9), Rule::fixed_window("other", 10, 1h)});
  for (int i = 0; i < 4; ++i) call();
  callers[1].stop.request_stop();
  EXPECT_EQ(callers[1].reason, Reason::cancelled);
  EXPECT_EQ(limiter.peek({}).wait(), 400ms);
  callers[3].stop.request_stop();
  EXPECT_EQ(limiter.peek({}).limits()[1].remaining(), 8);
  call();
  clock.advance(1s);
  EXPECT_THAT(answer_times(), ElementsAre(0ms, 0ms, 200ms, 0ms, 300ms));
}

TEST_F(Waiting, WaitersOnAShardedRuleAreServedInOrderOfArrival) {
  use({Rule::concurrency("r", 8).shards(8)});
  for (int i = 0; i < 40; ++i) call_waiting(1h);
  for (std::size_t i = 0; i + 8 < callers.size(); ++i) {
    ASSERT_EQ(std::ranges::count(callers, Reason::ok, &Caller::reason), i + 8);
    ASSERT_EQ(callers[i].decision.ticket().settle(), TicketStatus::ok);
    ASSERT_EQ(callers[i + 8].reason, Reason::ok) << i;
  }
}

TEST_F(Waiting, GuardThatHasRefilledGetsNoRefund) {
  use({Rule::leaky_bucket("r", 1, 1h).queue(99).local_guard(2, 1s)});
  call();
  Caller& queued = call();
  clock.advance(1min);
  EXPECT_EQ(call(unheld()).reason, Reason::ok);
  EXPECT_EQ(call(unheld()).reason, Reason::ok);
  queued.stop.request_stop();
  EXPECT_EQ(call(unheld()).reason, Reason::over_limit);
}

TEST_F(Waiting, CancelledCallerWithAnIdKeepsItsTurnForTheRetry) {
  use({Rule::leaky_bucket("r", 10, 1s).queue(9)});
  call();
  call(AcquireOptions().id("x")).stop.request_stop();
  clock.advance(30ms);
  const Caller& retry = call(AcquireOptions().id("x"));
  clock.advance(1s);
  EXPECT_EQ(retry.answered_at, 100ms);
}

TEST_F(Waiting, SlotIsKeptWhileQueuedAndFreedOnCancel) {
  use({Rule::leaky_bucket("r", 1, 10s).queue(9), Rule::concurrency("slots", 3).lease(1s)});
  for (int i = 0; i < 3; ++i) call();
  clock.advance(9s);
  EXPECT_EQ(limiter.peek({}).limits()[1].remaining(), 0);
  callers[2].stop.request_stop();
  EXPECT_EQ(limiter.peek({}).limits()[1].remaining(), 1);
  clock.advance(1s);
  EXPECT_EQ(callers[1].decision.ticket().settle(), TicketStatus::ok);
}

TEST_F(Waiting, ShutdownAnswersEveryWaiterAndReturnsTheirTurns) {
  use({Rule::leaky_bucket("r", 10, 1s).queue(3)});
  for (int i = 0; i < 4; ++i) call();
  call_waiting(10s);
  limiter.stop_waiting();
  for (std::size_t i = 1; i < 5; ++i) EXPECT_EQ(callers[i].reason, Reason::shutting_down);
  EXPECT_EQ(limiter.peek({}).wait(), 100ms);
  EXPECT_EQ(call().reason, Reason::shutting_down);
}

TEST_F(Waiting, DestroyingTheLimiterAnswersItsWaiters) {
  use({Rule::leaky_bucket("r", 10, 1s).queue(3)});
  call();
  const Caller& queued = call();
  use({});
  EXPECT_EQ(queued.reason, Reason::shutting_down);
}

TEST_F(Waiting, WaitersAreCapped) {
  use({Rule::leaky_bucket("r", 10, 1s).queue(9)}, LimiterOptions().max_waiters(1));
  for (int i = 0; i < 3; ++i) call();
  EXPECT_EQ(callers[2].reason, Reason::too_many_waiters);
  EXPECT_TRUE(callers[2].decision.retryable());
  EXPECT_EQ(limiter.peek({}).wait(), 200ms);
  use({Rule::fixed_window("r", 1, 1s)}, LimiterOptions().max_waiters(1));
  call();
  EXPECT_EQ(call_waiting(5s).reason, std::nullopt);
  EXPECT_EQ(call_waiting(5s).reason, Reason::over_limit);
}

TEST_F(Waiting, DenialIsWaitedOutForEveryAlgorithm) {
  for (const Rule& rule : each_algorithm(1, 1s)) {
    use({rule});
    call();
    const auto retry = limiter.peek({}).retry_after();
    EXPECT_EQ(call_waiting(999ms).reason, Reason::over_limit) << rule.name();
    EXPECT_EQ(call_waiting(5s, 2).reason, Reason::exceeds_capacity) << rule.name();
    const Caller& caller = call_waiting(5s);
    clock.advance(5s);
    EXPECT_EQ(caller.reason, Reason::ok) << rule.name();
    EXPECT_THAT(caller.answered_at, testing::AllOf(testing::Ge(retry), testing::Le(retry + 25ms)));
  }
}

TEST_F(Waiting, WaitersGoInOrderAndNoneOutstaysItsDeadline) {
  use({Rule::fixed_window("r", 100, 1s)});
  for (int i = 0; i < 1000; ++i) call_waiting(3500ms);
  clock.advance(10s);
  for (std::size_t i = 0; i < 400; ++i) {
    ASSERT_EQ(callers[i].reason, Reason::ok) << i;
    EXPECT_EQ(callers[i].answered_at / 1s, i / 100);
  }
  for (std::size_t i = 400; i < 1000; ++i) {
    ASSERT_EQ(callers[i].reason, Reason::over_limit) << i;
    EXPECT_LE(callers[i].answered_at, 3500ms);
  }
}

TEST_F(Waiting, WakeUpsAreSpread) {
  std::set<std::chrono::microseconds> times;
  for (int instance = 0; instance < 20; ++instance) {
    use({Rule::fixed_window("r", 1, 1s)});
    call();
    const Caller& caller = call_waiting(2s);
    clock.advance(2s);
    times.insert(caller.answered_at);
  }
  EXPECT_GT(times.size(), 10U);
}

TEST_F(Waiting, PatienceAlsoBoundsTheQueue) {
  use({Rule::leaky_bucket("r", 10, 1s).queue(9)});
  for (int i = 0; i < 3; ++i) call();
  EXPECT_EQ(call_waiting(299ms).reason, Reason::over_limit);
  const Caller& caller = call_waiting(300ms);
  clock.advance(1s);
  EXPECT_EQ(caller.answered_at, 300ms);
}

TEST_F(Waiting, FreedSlotGoesToTheFirstWaiter) {
  use({Rule::concurrency("slots", 1)});
  call();
  call_waiting(2s);
  call_waiting(2s);
  clock.advance(500ms);
  EXPECT_EQ(callers[0].decision.ticket().settle(), TicketStatus::ok);
  clock.advance(5s);
  EXPECT_THAT(answer_times(), ElementsAre(0ms, 500ms, 2s));
  EXPECT_EQ(callers[2].reason, Reason::over_limit);
}

TEST_F(Waiting, WaitingRequestIsOneAttempt) {
  use({Rule::concurrency("slots", 1), Rule::fixed_window("tries", 9, 1h).count(Count::attempts)});
  call();
  call_waiting(2s);
  clock.advance(3s);
  EXPECT_EQ(callers[1].reason, Reason::over_limit);
  EXPECT_EQ(limiter.peek({}).limits()[1].remaining(), 7);
}

TEST_F(Waiting, TicketRenewsItselfWhileAlive) {
  use({Rule::concurrency("slots", 1)});
  Ticket ticket = std::move(call().decision.ticket());
  clock.advance(2h);
  EXPECT_FALSE(ticket.lost());
  EXPECT_EQ(call().reason, Reason::over_limit);
  ticket = {};
  EXPECT_EQ(call().reason, Reason::ok);
}

TEST_F(Waiting, HolderLearnsThatItsLeaseWasLost) {
  use({Rule::concurrency("slots", 1)});
  const Ticket& ticket = call().decision.ticket();
  EXPECT_TRUE(limiter.reset({}).allowed());
  clock.advance(10s);
  EXPECT_TRUE(ticket.lost());
}

TEST_F(Waiting, TasksRunInOrderAndCancelledOnesDoNot) {
  use({Rule::leaky_bucket("r", 10, 1s).queue(3)});
  std::vector<int> ran;
  std::vector<std::future<Decision>> results;
  const std::stop_source stop;
  for (int i = 0; i < 5; ++i) {
    const auto options = AcquireOptions().stop_token(i == 2 ? stop.get_token() : std::stop_token());
    results.push_back(limiter.submit({}, {}, options, [&ran, i](Decision&) {
      ran.push_back(i);
      if (i == 1) throw std::runtime_error("the task's own");
    }));
  }
  stop.request_stop();
  EXPECT_TRUE(results[0].get().allowed());
  EXPECT_THAT(ran, ElementsAre(0));
  clock.advance(1s);
  EXPECT_THROW(std::ignore = results[1].get(), std::runtime_error);
  EXPECT_EQ(results[2].get().reason(), Reason::cancelled);
  EXPECT_EQ(results[3].get().wait(), 300ms);
  EXPECT_EQ(results[4].get().reason(), Reason::over_limit);
  EXPECT_THAT(ran, ElementsAre(0, 1, 3));
}

TEST(WaitingOnRealTime, BlockingCallReturnsNoEarlierThanItsTurn) {
  const Limiter limiter({Rule::leaky_bucket("r", 50, 1s).queue(9)});
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < 4; ++i) EXPECT_TRUE(limiter.acquire({}).allowed());
  EXPECT_GE(std::chrono::steady_clock::now() - start, 59ms);
}

TEST(WaitingOnRealTime, ThreadsThatWaitCancelAndShutDownAreEachAnsweredOnce) {
  const RedisServer redis;
  for (const Store& store : {Store::memory(), Store::redis(redis.url(), patient())}) {
    const Limiter limiter(
        store, {Rule::leaky_bucket("queue", 2000, 1s).queue(20), Rule::concurrency("slots", 5)});
    std::atomic<int> answers = 0;
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int i = 0; i < 200; ++i) {
          const std::stop_source stop;
          limiter.acquire_async({}, {},
                                AcquireOptions().max_wait(1min).stop_token(stop.get_token()),
                                [&](const Decision&) { ++answers; });
          std::this_thread::sleep_for(100us);
          if (i % 3 == 0) stop.request_stop();
        }
      });
    }
    threads.clear();
    limiter.stop_waiting();
    EXPECT_TRUE(eventually([&] { return answers == 800; }));
    EXPECT_TRUE(eventually([&] { return limiter.peek({}).limits()[1].remaining() == 5; }));
    EXPECT_EQ(answers, 800);
  }
}

}  // namespace
}  // namespace sluice::test
