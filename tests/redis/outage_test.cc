#include "store/backend.h"
#include "support/access.h"
#include "tests/redis/helpers.h"
#include "tests/support/fault_proxy.h"

namespace sluice::test {
namespace {

class RedisOutage : public testing::Test {
 protected:
  void take_down() {
    redis.kill();
    ASSERT_TRUE(eventually([&] { return !store.ready(); }));
  }
  void bring_back() {
    redis.start();
    ASSERT_TRUE(eventually([&] { return store.ready(); }));
  }
  static int degraded_passes(const Limiter& limiter, int requests,
                             const Attributes& attributes = {}) {
    int passed = 0;
    for (int i = 0; i < requests; ++i) {
      const Decision decision = limiter.acquire(attributes, {}, unheld());
      EXPECT_TRUE(decision.degraded());
      passed += decision.allowed() ? 1 : 0;
    }
    return passed;
  }

  RedisServer redis{{"--appendonly", "yes"}};
  FaultProxy proxy{redis.port()};
  Log log;
  Store store = Store::redis(proxy.url(), log.options(500ms));
};

TEST_F(RedisOutage, LocalEnforcesTheLimitInMemory) {
  take_down();
  for (const Rule& rule : each_algorithm(3, std::chrono::days(366))) {
    EXPECT_EQ(degraded_passes(Limiter(store, {rule}), 5), 3) << rule.name();
  }
  bring_back();
  EXPECT_EQ(log.count("decisions are degraded"), 1);
  EXPECT_EQ(log.count("answering again"), 1);
}

TEST_F(RedisOutage, LocalShareFollowsTheInstancesLastSeen) {
  const auto instances = [&] { return detail::Access::impl(store)->instances(); };
  const Store second = Store::redis(redis.url(), patient());
  {
    const Store third = Store::redis(redis.url(), patient());
    ASSERT_TRUE(eventually([&] { return instances() == 3; }));
  }
  ASSERT_TRUE(eventually([&] { return instances() == 2; }));
  take_down();
  const Limiter limiter(store, {steady_rule(11)});
  EXPECT_EQ(limiter.acquire({}, 6).reason(), Reason::store_unavailable);
  EXPECT_EQ(limiter.acquire({}, 12).reason(), Reason::exceeds_capacity);
  EXPECT_EQ(limiter.peek({}).limits()[0].limit(), 5);
  EXPECT_EQ(degraded_passes(limiter, 11), 5);
  EXPECT_EQ(degraded_passes(Limiter(store, {steady_rule(1)}), 3), 1);
  EXPECT_EQ(
      degraded_passes(Limiter(store, {steady_rule(100)}, LimiterOptions().local_share(0.29)), 99),
      29);
}

TEST_F(RedisOutage, ShareIsOfTheWholeLimitAndNotOfEachShard) {
  take_down();
  const Limiter limiter(store, {steady_rule(32).shards(16)}, LimiterOptions().local_share(0.1));
  EXPECT_EQ(degraded_passes(limiter, 32), 3);
}

TEST_F(RedisOutage, ShareOfAQueueKeepsItsLongestWait) {
  take_down();
  const Limiter limiter(store, {Rule::leaky_bucket("r", 3, 3h).queue(10)},
                        LimiterOptions().local_share(0.5));
  // Half the queue at a third of the rate would take 15 hours, where the whole takes 10.
  for (int i = 0; i < 4; ++i) EXPECT_TRUE(limiter.acquire({}, {}, unheld()).allowed());
  EXPECT_FALSE(limiter.acquire({}, {}, unheld()).allowed());
}

TEST_F(RedisOutage, DenyOutranksOtherPoliciesUnlessItIsAShadow) {
  const Limiter limiter(
      store, {steady_rule(2), steady_rule(9, "strict").key({"user"}).on_failure(OnFailure::deny),
              steady_rule(0, "trial").on_failure(OnFailure::deny).shadow()});
  take_down();
  const Decision denied = limiter.acquire(user("a"));
  EXPECT_EQ(denied.reason(), Reason::store_unavailable);
  EXPECT_EQ(denied.retry_after(), 1s);
  EXPECT_EQ(degraded_passes(limiter, 3), 2);
  EXPECT_EQ(limiter.reset({}).reason(), Reason::store_unavailable);
}

TEST_F(RedisOutage, AllowIsBoundedInCountAndStartsAfreshEachOutage) {
  const Limiter limiter(
      store, {steady_rule(1).on_failure(OnFailure::allow), steady_rule(1, "local").key({"user"})},
      LimiterOptions().allow_on_failure(1h, 4));
  take_down();
  EXPECT_EQ(degraded_passes(limiter, 9, user("a")), 1);
  EXPECT_EQ(degraded_passes(limiter, 9), 3);
  EXPECT_EQ(limiter.acquire({}).reason(), Reason::store_unavailable);
  EXPECT_EQ(log.count("now denies"), 1);
  bring_back();
  take_down();
  EXPECT_EQ(degraded_passes(limiter, 9), 4);
}

TEST_F(RedisOutage, AllowIsBoundedInTime) {
  const Limiter limiter(store, {steady_rule(1).on_failure(OnFailure::allow)},
                        LimiterOptions().allow_on_failure(50ms, 1'000'000));
  take_down();
  EXPECT_TRUE(limiter.acquire({}).allowed());
  EXPECT_TRUE(eventually([&] { return !limiter.acquire({}).allowed(); }));
}

TEST_F(RedisOutage, TicketsAndIdsWorkLocally) {
  const Limiter limiter(store, {Rule::concurrency("slots", 1), steady_rule(100).unit("tokens")});
  take_down();
  const auto start = [&] {
    return limiter.acquire({}, {{"tokens", 50}}, AcquireOptions().id("x"));
  };
  const std::string ticket = start().ticket().detach();
  Decision again = start();
  EXPECT_TRUE(again.repeated() && again.degraded());
  EXPECT_EQ(again.ticket().detach(), ticket);
  EXPECT_FALSE(limiter.acquire({}).allowed());
  EXPECT_EQ(limiter.settle(ticket, {{"tokens", 20}}), TicketStatus::ok);
  EXPECT_EQ(limiter.acquire({}).limits()[1].remaining(), 80);
}

TEST_F(RedisOutage, SettlementsAreKeptUntilRedisReturns) {
  const Limiter limiter(store,
                        {Rule::concurrency("slots", 2).lease(1h), steady_rule(100).unit("tokens")});
  Decision settled = limiter.acquire({}, {{"tokens", 50}});
  Decision dropped = limiter.acquire({}, {{"tokens", 10}});
  take_down();
  EXPECT_EQ(settled.ticket().settle({{"tokens", 20}}), TicketStatus::queued);
  dropped = {};
  bring_back();
  EXPECT_TRUE(eventually([&] { return exact_left(limiter) == 2; }));
  EXPECT_EQ(exact_left(limiter, {}, 1), 70);
}

TEST_F(RedisOutage, SettlementQueueIsBounded) {
  const Limiter limiter(store, {steady_rule(100).unit("tokens")});
  const std::string ticket = limiter.acquire({}).ticket().detach();
  take_down();
  for (int i = 0; i < 20'000; ++i) ASSERT_EQ(limiter.settle(ticket), TicketStatus::queued);
  EXPECT_EQ(limiter.settle(ticket), TicketStatus::store_unavailable);
}

TEST_F(RedisOutage, HolderLearnsThatItCouldNotRenew) {
  const Limiter limiter(store, {Rule::concurrency("slots", 1).lease(600ms)});
  Decision decision = limiter.acquire({});
  take_down();
  EXPECT_TRUE(eventually([&] { return decision.ticket().lost(); }));
}

TEST_F(RedisOutage, LostReplyChargesOnce) {
  const Limiter limiter(store, {steady_rule(5).key({"user"}).on_failure(OnFailure::deny)});
  const auto with_id = [&] {
    return limiter.acquire(user("has-id"), {}, AcquireOptions().id("x"));
  };
  proxy.lose_reply_to("has-id");
  const Decision resent = with_id();
  EXPECT_TRUE(proxy.reply_was_lost());
  EXPECT_TRUE(resent.allowed() && !resent.repeated());
  EXPECT_TRUE(with_id().repeated());
  EXPECT_EQ(exact_left(limiter, user("has-id")), 4);

  proxy.lose_reply_to("no-id");
  EXPECT_EQ(limiter.acquire(user("no-id")).reason(), Reason::store_unavailable);
  EXPECT_EQ(exact_left(limiter, user("no-id")), 4);
}

TEST_F(RedisOutage, LostReplyLeaksNoSlotAndSettlesOnce) {
  const Limiter limiter(store, {Rule::concurrency("slots", 1).lease(1h).on_failure(OnFailure::deny),
                                steady_rule(100).unit("tokens")});
  proxy.lose_reply_to("#ticket:");
  EXPECT_FALSE(limiter.acquire({}, {{"tokens", 50}}).allowed());
  EXPECT_TRUE(eventually([&] { return exact_left(limiter) == 1; }));
  Decision decision = limiter.acquire({}, {{"tokens", 50}});
  proxy.lose_reply_to("#ticket:");
  EXPECT_EQ(decision.ticket().settle({{"tokens", 30}}), TicketStatus::ok);
  EXPECT_TRUE(proxy.reply_was_lost());
  EXPECT_EQ(exact_left(limiter, {}, 1), 70);
}

TEST_F(RedisOutage, CallThatArrivesLateChargesNothing) {
  const Limiter limiter(Store::redis(redis.url(), log.options(1s)),
                        {steady_rule(5).on_failure(OnFailure::deny)});
  redis.pause();
  EXPECT_TRUE(limiter.acquire({}).degraded());
  redis.resume();
  EXPECT_EQ(exact_left(limiter), 5);
  EXPECT_EQ(redis.info("cmdstat_set"), "");
}

TEST_F(RedisOutage, RunThatArrivesLateChargesNothing) {
  const Limiter limiter(Store::redis(redis.url(), log.options(1s)),
                        {steady_rule(5).key({"user"}).on_failure(OnFailure::deny)});
  std::atomic<int> degraded = 0;
  limiter.peek_async(user("a"), {}, [&](const Decision& /*answered*/) {
    redis.pause();
    for (const char* name : {"a", "b", "c"}) {
      limiter.acquire_async(user(name),
                            [&](const Decision& late) { degraded += late.degraded() ? 1 : 0; });
    }
  });
  ASSERT_TRUE(eventually([&] { return degraded == 3; }));
  redis.resume();
  EXPECT_EQ(exact_left(limiter, user("b")), 5);
  EXPECT_EQ(redis.info("cmdstat_set"), "");
}

TEST_F(RedisOutage, PrefetchOverASlowLinkLeavesTimeToAskSingly) {
  const Limiter limiter(Store::redis(proxy.url(), log.options(2s)),
                        {steady_rule(100'000).prefetch(10)});
  proxy.reply_delay = 750ms;
  for (const Decision& decision : all_at_once(limiter, std::vector<Attributes>(60)))
    EXPECT_TRUE(decision.allowed() && !decision.degraded());
}

TEST_F(RedisOutage, ChargeWhoseReplyArrivesLateIsTakenBack) {
  const Limiter limiter(store, {steady_rule(5).on_failure(OnFailure::deny)});
  proxy.reply_delay = 700ms;
  EXPECT_TRUE(limiter.acquire({}).degraded());
  proxy.reply_delay = 0ms;
  EXPECT_TRUE(eventually([&] { return exact_left(limiter) == 5; }));
}

TEST_F(RedisOutage, TicketOfALateReplyWithAnIdSettlesInRedisToo) {
  const Limiter limiter(store,
                        {Rule::concurrency("calls", 1).lease(1h), steady_rule(100).unit("tokens")});
  proxy.reply_delay = 700ms;
  Decision decision = limiter.acquire({}, {{"tokens", 80}}, AcquireOptions().id("a"));
  ASSERT_TRUE(decision.allowed() && decision.degraded());
  proxy.reply_delay = 0ms;
  EXPECT_EQ(exact_left(limiter), 0);
  EXPECT_EQ(decision.ticket().settle({{"tokens", 10}}), TicketStatus::ok);
  EXPECT_EQ(exact_left(limiter), 1);
  EXPECT_EQ(exact_left(limiter, {}, 1), 90);
}

TEST_F(RedisOutage, SlowSearchOfSpentShardsAdmitsNothing) {
  const Limiter limiter(store, {steady_rule(8).shards(8)});
  for (int i = 0; i < 8; ++i) ASSERT_TRUE(limiter.acquire({}).allowed());
  proxy.reply_delay = 100ms;
  EXPECT_EQ(limiter.acquire({}).reason(), Reason::over_limit);
}

TEST(RedisSentinel, FollowsADemotedPrimaryPastADeadSentinel) {
  RedisWithSentinel group;
  Log log;
  const Limiter limiter(Store::redis("redis+sentinel://127.0.0.1:" + std::to_string(free_port()) +
                                         "," + group.sentinel->address() + "/main",
                                     log.options()),
                        {steady_rule(5)});
  EXPECT_FALSE(limiter.acquire({}).degraded());
  await_replication(group.primary, group.replica);
  ASSERT_TRUE(
      eventually([&] { return group.sentinel->call({"SENTINEL", "FAILOVER", "main"}) == "OK"; }));
  ASSERT_TRUE(eventually([&] { return group.replica.call({"ROLE"}) == "master"; }));
  group.primary.call({"REPLICAOF", "127.0.0.1", std::to_string(group.replica.port())});
  EXPECT_EQ(exact_left(limiter), 4);
  EXPECT_EQ(log.count("primary moved"), 1);

  group.sentinel->kill();
  EXPECT_TRUE(eventually([&] { return log.count("no sentinel answers") == 1; }));
  EXPECT_FALSE(limiter.acquire({}).degraded());
}

}  // namespace
}  // namespace sluice::test
