// An outage starts from what Redis last said, and Redis learns afterwards what the outage admitted.
#include "store/backend.h"
#include "store/upkeep/upkeep.h"
#include "support/access.h"
#include "tests/redis/helpers.h"
#include "tests/support/fault_proxy.h"

namespace sluice::test {
namespace {

constexpr std::chrono::days kYear{366};

class RedisOutageRecords : public testing::TestWithParam<StoreKind> {
 protected:
  static int passes(const Limiter& limiter, int requests, const Attributes& attributes = {}) {
    int passed = 0;
    for (int i = 0; i < requests; ++i)
      passed += limiter.acquire(attributes, {}, unheld()).allowed() ? 1 : 0;
    return passed;
  }
  static Arguments server_options() {
    Arguments options = {"--appendonly", "yes", "--appendfsync", "no"};
    if (GetParam() == StoreKind::module)
      options.insert(options.end(), {"--loadmodule", SLUICE_MODULE});
    return options;
  }
  static bool has_recorded_all(const Store& one) {
    return one.ready() && detail::Access::impl(one)->upkeep()->arrears().size() == 0;
  }

  [[nodiscard]] Limiter with_half(const std::vector<Rule>& rules) const {
    return {store, rules, LimiterOptions().local_share(0.5)};
  }
  void take_down() {
    redis.kill();
    ASSERT_TRUE(eventually([&] { return !store.ready(); }));
  }
  void bring_back() {
    redis.start();
    ASSERT_TRUE(eventually([&] { return has_recorded_all(store); }));
  }

  RedisServer redis{server_options()};
  FaultProxy proxy{redis.port()};
  Log log;
  Store store = Store::redis(proxy.url(), log.options(400ms));
};

INSTANTIATE_TEST_SUITE_P(Engines, RedisOutageRecords,
                         testing::Values(StoreKind::redis, StoreKind::module));

TEST_P(RedisOutageRecords, EachAlgorithmGetsAShareOfWhatWasLeftAndIsChargedAfterwards) {
  std::vector<Limiter> limiters;
  for (Rule& rule : each_algorithm(20, kYear)) {
    const Limiter& limiter = limiters.emplace_back(with_half({rule.key({"user"})}));
    ASSERT_EQ(passes(limiter, 20, user("spent")), 20);
    ASSERT_EQ(passes(limiter, 12, user("some")), 12);
    ASSERT_EQ(passes(limiter, 19, user("last")), 19);
  }
  take_down();
  for (const Limiter& limiter : limiters) {
    const Decision spent = limiter.acquire(user("spent"), {}, unheld());
    SCOPED_TRACE(spent.limits().at(0).name());
    EXPECT_EQ(spent.reason(), Reason::over_limit);
    EXPECT_EQ(spent.limits().at(0).remaining(), 0);
    EXPECT_EQ(passes(limiter, 20, user("some")), 4);
    EXPECT_LE(passes(limiter, 20, user("last")), 1);
    EXPECT_EQ(passes(limiter, 20, user("unseen")), 10);
  }
  bring_back();
  for (const Limiter& limiter : limiters) {
    EXPECT_EQ(exact_left(limiter, user("some")), 4);
    EXPECT_EQ(exact_left(limiter, user("unseen")), 10);
  }
  take_down();
  for (const Limiter& limiter : limiters) EXPECT_EQ(passes(limiter, 20, user("unseen")), 5);
}

TEST_P(RedisOutageRecords, SpentKeyOpensAtItsRetryTime) {
  std::vector<std::pair<Limiter, std::chrono::microseconds>> denied;
  for (const Rule& rule : each_algorithm(2, kYear)) {
    const Limiter limiter(store, {rule});
    ASSERT_EQ(passes(limiter, 2), 2);
    denied.emplace_back(limiter, limiter.acquire({}, {}, unheld()).retry_after());
  }
  take_down();
  for (const auto& [limiter, retry] : denied) {
    const Decision decision = limiter.acquire({}, {}, unheld());
    EXPECT_LT(std::chrono::abs(decision.retry_after() - retry), 1min)
        << decision.limits().at(0).name();
  }
}

TEST_P(RedisOutageRecords, SixOutagesAddNothingAndLoseNothing) {
  const std::vector<Rule> rules = parse_rules(
      "rules: [{name: month, key: [user], algorithm: fixed_window, limit: 200, window: 1mo}]");
  const Store other = Store::redis(proxy.url(), log.options(400ms));
  const std::array instances = {with_half(rules),
                                Limiter(other, rules, LimiterOptions().local_share(0.5))};
  for (const Limiter& limiter : instances) passes(limiter, 201, user("spent"));
  int admitted = 0;
  for (int outage = 0; outage < 6; ++outage) {
    if (outage % 3 == 0) redis.pause();
    if (outage % 3 == 1) proxy.dropping = true;
    if (outage % 3 == 2) take_down();
    for (const Limiter& limiter : instances) {
      admitted += passes(limiter, 5, user("open"));
      EXPECT_EQ(passes(limiter, 5, user("spent")), 0);
    }
    proxy.dropping = false;
    outage % 3 == 2 ? redis.start() : redis.resume();
    ASSERT_TRUE(eventually([&] { return has_recorded_all(store) && has_recorded_all(other); }));
    EXPECT_EQ(exact_left(instances[0], user("open")), 200 - admitted) << outage;
  }
  EXPECT_GE(admitted, 50);
}

TEST_P(RedisOutageRecords, RequestAfterTheOutageMeetsWhatItAdmitted) {
  const Limiter limiter(store, {steady_rule(3).key({"user"})});
  take_down();
  // So many that this user's record would be among the last to be sent.
  for (int i = 0; i < 5000; ++i) passes(limiter, 3, user(std::to_string(i)));
  redis.start();
  ASSERT_TRUE(eventually([&] { return store.ready(); }));
  for (int i = 0; i < 5000; i += 100) EXPECT_EQ(passes(limiter, 1, user(std::to_string(i))), 0);
}

TEST_P(RedisOutageRecords, CallWhoseReplyIsLostOrLateCountsOnce) {
  const Limiter limiter(store, {steady_rule(9).key({"user"}),
                                steady_rule(9, "attempts").key({"user"}).count(Count::attempts)});
  const auto expect_once = [&](const char* name) {
    ASSERT_TRUE(eventually([&] { return has_recorded_all(store); }));
    for (const std::size_t rule : {0U, 1U})
      EXPECT_EQ(exact_left(limiter, user(name), rule), 8) << name;
  };
  redis.pause();
  EXPECT_EQ(passes(limiter, 1, user("paused")), 1);
  redis.resume();
  expect_once("paused");

  proxy.lose_reply_to("cut");
  EXPECT_EQ(passes(limiter, 1, user("cut")), 1);
  expect_once("cut");

  proxy.reply_delay = 700ms;
  EXPECT_EQ(passes(limiter, 1, user("late")), 1);
  proxy.reply_delay = 0ms;
  expect_once("late");

  proxy.request_delay = proxy.reply_delay = 280ms;
  EXPECT_EQ(passes(limiter, 1, user("slow")), 1);
  ASSERT_TRUE(eventually([&] { return has_recorded_all(store); }));
  proxy.request_delay = proxy.reply_delay = 0ms;
  expect_once("slow");

  proxy.reply_delay = 1h;
  EXPECT_EQ(passes(limiter, 1, user("never")), 1);
  ASSERT_TRUE(eventually([&] { return !store.ready(); }));
  proxy.reply_delay = 0ms;
  expect_once("never");
}

TEST_P(RedisOutageRecords, RecordWhoseReplyIsLostCountsOnce) {
  const Limiter limiter(store, {steady_rule(9).key({"user"})});
  take_down();
  EXPECT_EQ(passes(limiter, 4, user("doomed")), 4);
  proxy.lose_reply_to("doomed");
  bring_back();
  EXPECT_TRUE(proxy.reply_was_lost());
  EXPECT_EQ(exact_left(limiter, user("doomed")), 5);
}

TEST_P(RedisOutageRecords, TicketsCountAtWhatWasSettledAndOpenOnesMoveToRedis) {
  const std::vector<Rule> rules = {Rule::concurrency("calls", 3).lease(1h),
                                   steady_rule(9000).unit("tokens")};
  const Limiter limiter(store, rules);
  take_down();
  EXPECT_EQ(limiter.acquire({}, {{"tokens", 100}}).ticket().settle({{"tokens", 5000}}),
            TicketStatus::ok);
  Decision at_home = limiter.acquire({}, {{"tokens", 700}});
  const std::string elsewhere = limiter.acquire({}, {{"tokens", 30}}).ticket().detach();
  bring_back();
  EXPECT_EQ(exact_left(limiter), 1);
  EXPECT_EQ(exact_left(limiter, {}, 1), 9000 - 5730);

  EXPECT_EQ(at_home.ticket().settle({{"tokens", 200}}), TicketStatus::ok);
  const Limiter other(Store::redis(redis.url(), patient()), rules);
  EXPECT_EQ(other.settle(elsewhere, {{"tokens", 10}}), TicketStatus::ok);
  EXPECT_EQ(exact_left(limiter), 3);
  EXPECT_EQ(exact_left(limiter, {}, 1), 9000 - 5210);
}

TEST_P(RedisOutageRecords, SlotsHeldInRedisStayHeldUntilTheyAreFreed) {
  const Limiter limiter(store,
                        {Rule::concurrency("calls", 3).lease(1h), steady_rule(900).unit("tokens")});
  std::vector<std::string> tickets(3);
  for (std::string& ticket : tickets) ticket = limiter.acquire({}).ticket().detach();
  take_down();
  EXPECT_EQ(limiter.acquire({}).reason(), Reason::over_limit);
  for (int twice = 0; twice < 2; ++twice)
    EXPECT_EQ(limiter.settle(tickets[0]), TicketStatus::queued);
  const Decision taken = limiter.acquire({});
  EXPECT_TRUE(taken.allowed());
  EXPECT_FALSE(limiter.acquire({}).allowed());
}

TEST_P(RedisOutageRecords, OverrunThatWasSettledBeforeOrDuringTheOutageCounts) {
  const Limiter limiter(store, {steady_rule(900).key({"user"}).unit("tokens")});
  Decision before = limiter.acquire(user("before"), {{"tokens", 10}});
  Decision during = limiter.acquire(user("during"), {{"tokens", 10}});
  EXPECT_EQ(before.ticket().settle({{"tokens", 900}}), TicketStatus::ok);
  take_down();
  EXPECT_TRUE(limiter.peek(user("during"), {{"tokens", 1}}).allowed());
  EXPECT_EQ(during.ticket().settle({{"tokens", 900}}), TicketStatus::queued);
  for (const char* name : {"before", "during"})
    EXPECT_EQ(limiter.acquire(user(name), {{"tokens", 1}}).reason(), Reason::over_limit) << name;
}

TEST_P(RedisOutageRecords, IdThatTwoInstancesAdmittedCountsOnceAndIsKnownAfterwards) {
  const Store other = Store::redis(redis.url(), log.options(400ms));
  const std::array instances = {Limiter(store, {steady_rule(9)}), Limiter(other, {steady_rule(9)})};
  take_down();
  ASSERT_TRUE(eventually([&] { return !other.ready(); }));
  for (const Limiter& limiter : instances)
    EXPECT_TRUE(limiter.acquire({}, {}, AcquireOptions().id("x")).allowed());
  bring_back();
  ASSERT_TRUE(eventually([&] { return has_recorded_all(other); }));
  const Limiter third(Store::redis(redis.url(), patient()), {steady_rule(9)});
  EXPECT_TRUE(third.acquire({}, {}, AcquireOptions().id("x")).repeated());
  EXPECT_EQ(exact_left(third), 8);
}

TEST_P(RedisOutageRecords, SettlementOnAnotherInstanceWaitsForTheTicketsRecord) {
  const std::vector<Rule> rules = {Rule::concurrency("calls", 3).lease(1h),
                                   steady_rule(9000).unit("tokens")};
  const Store other = Store::redis(redis.url(), log.options(400ms));
  const Limiter settler(other, rules);
  const Limiter issuer(store, rules);
  take_down();
  ASSERT_TRUE(eventually([&] { return !other.ready(); }));
  const std::string ticket = issuer.acquire({}, {{"tokens", 10}}).ticket().detach();
  EXPECT_EQ(settler.settle(ticket, {{"tokens", 5000}}), TicketStatus::queued);
  proxy.dropping = true;
  redis.start();
  EXPECT_EQ(exact_left(settler, {}, 1), 9000);
  proxy.dropping = false;
  EXPECT_TRUE(eventually([&] { return exact_left(settler, {}, 1) == 4000; }));
  EXPECT_EQ(exact_left(settler), 3);
}

TEST_P(RedisOutageRecords, SecondTicketOfAnIdSettlesTheFirst) {
  const Limiter limiter(store,
                        {Rule::concurrency("calls", 9).lease(1h), steady_rule(900).unit("tokens")});
  const auto start = [&](const char* id) {
    return limiter.acquire({}, {{"tokens", 10}}, AcquireOptions().id(id)).ticket().detach();
  };
  for (const char* id : {"during", "after"}) start(id);
  take_down();
  EXPECT_EQ(limiter.settle(start("during"), {{"tokens", 400}}), TicketStatus::ok);
  const std::string open = start("after");
  bring_back();
  EXPECT_EQ(limiter.settle(open, {{"tokens", 30}}), TicketStatus::ok);
  EXPECT_TRUE(eventually([&] { return exact_left(limiter) == 9; }));
  EXPECT_EQ(exact_left(limiter, {}, 1), 470);
}

TEST_P(RedisOutageRecords, CopiesOfAnIdInFlightTogetherLeaveOneOpenTicket) {
  const Limiter limiter(store, {steady_rule(900).unit("tokens")});
  const auto start = [&] {
    return limiter.acquire({}, {{"tokens", 10}}, AcquireOptions().id("x")).ticket().detach();
  };
  redis.pause();
  std::future<std::string> copy = std::async(std::launch::async, start);
  const std::string ticket = start();
  EXPECT_EQ(copy.get(), ticket);
  redis.resume();
  ASSERT_TRUE(eventually([&] { return has_recorded_all(store); }));
  EXPECT_EQ(exact_left(limiter), 890);
  EXPECT_EQ(limiter.settle(ticket, {{"tokens", 70}}), TicketStatus::ok);
  EXPECT_TRUE(eventually([&] { return exact_left(limiter) == 830; }));
}

TEST_P(RedisOutageRecords, RefundThatRedisWouldNotCountReopensNothing) {
  const Limiter limiter(
      store, {Rule::concurrency("calls", 1).lease(1h), steady_rule(1000).unit("tokens")});
  const std::string old = limiter.acquire({}, {{"tokens", 900}}).ticket().detach();
  EXPECT_EQ(limiter.settle(old, {{"tokens", 0}}), TicketStatus::ok);
  const Decision holding = limiter.acquire({}, {{"tokens", 1000}});
  take_down();
  EXPECT_EQ(limiter.settle(old, {{"tokens", 0}}), TicketStatus::queued);
  const Decision decision = limiter.peek({}, {{"tokens", 1}});
  for (const LimitStatus& limit : decision.limits())
    EXPECT_EQ(limit.remaining(), 0) << limit.name();
}

TEST_P(RedisOutageRecords, OverrunOfAnOutagesTicketCountsInTheNextOutage) {
  const Limiter limiter(store, {steady_rule(1000).unit("tokens")});
  take_down();
  Decision decision = limiter.acquire({}, {{"tokens", 10}});
  bring_back();
  EXPECT_EQ(exact_left(limiter), 990);
  EXPECT_EQ(decision.ticket().settle({{"tokens", 1000}}), TicketStatus::ok);
  take_down();
  EXPECT_FALSE(limiter.acquire({}, {{"tokens", 1}}).allowed());
}

TEST_P(RedisOutageRecords, ManyIdsOnOneKeyHoldUpNoRequestAndAllCount) {
  const Limiter limiter(store, {steady_rule(9000)});
  take_down();
  for (int i = 0; i < 5000; ++i)
    ASSERT_TRUE(limiter.acquire({}, {}, AcquireOptions().id(std::to_string(i))).allowed());
  proxy.reply_delay = 30ms;
  redis.start();
  EXPECT_EQ(exact_left(limiter), 4000);
  EXPECT_LT(redis.list({"KEYS", "*#id:*"}).size(), 4000);
}

TEST_P(RedisOutageRecords, BucketUnderAllowIsLeftEmptyRatherThanInDebt) {
  const Limiter limiter(store, {Rule::token_bucket("r", 10, 10h).on_failure(OnFailure::allow)});
  take_down();
  EXPECT_EQ(passes(limiter, 500), 500);
  bring_back();
  EXPECT_THAT(limiter.acquire({}).retry_after(),
              testing::AllOf(testing::Gt(50min), testing::Le(1h)));
}

TEST_P(RedisOutageRecords, OnlyWhatCanStillAffectAnAnswerIsRecorded) {
  const Limiter limiter(
      store,
      {Rule::sliding_log("short", 5, 50ms), steady_rule(2, "allowed").on_failure(OnFailure::allow),
       steady_rule(2, "trial").shadow(), steady_rule(9, "attempts").count(Count::attempts)});
  take_down();
  const int admitted = passes(limiter, 4);
  ASSERT_EQ(admitted, 4);
  std::this_thread::sleep_for(60ms);
  bring_back();
  EXPECT_THAT(redis.list({"KEYS", "*short*"}), testing::IsEmpty());
  const Limiter roomy(
      store, {steady_rule(9, "allowed"), steady_rule(9, "trial"), steady_rule(9, "attempts")});
  EXPECT_EQ(exact_left(roomy, {}, 0), 5);
  EXPECT_EQ(exact_left(roomy, {}, 1), 7);
  EXPECT_EQ(exact_left(roomy, {}, 2), 5);
}

TEST_P(RedisOutageRecords, InstanceThatStopsRecordsFirstOrSaysWhatIsLost) {
  const auto admit_and_stop = [&](const std::function<void(const Store&)>& before_stopping) {
    const Store own = Store::redis(redis.url(), log.options(400ms));
    const Limiter limiter(own, {steady_rule(9).key({"user"})});
    take_down();
    ASSERT_TRUE(eventually([&] { return !own.ready(); }));
    for (int i = 0; i < 3000; ++i) passes(limiter, 1, user(std::to_string(i)));
    before_stopping(own);
  };
  admit_and_stop([&](const Store& own) {
    redis.start();
    ASSERT_TRUE(eventually([&] { return own.ready(); }));
  });
  EXPECT_EQ(redis.list({"KEYS", "*}r:*"}).size(), 3000);
  admit_and_stop([](const Store&) {});
  EXPECT_EQ(log.count("3000 records of what an outage admitted never reached Redis"), 1);
}

TEST_P(RedisOutageRecords, InstanceThatStartsDuringAnOutageWarnsOfItsShare) {
  const Limiter early(store, {steady_rule(9)});
  take_down();
  EXPECT_EQ(passes(early, 1), 1);
  const Store late = Store::redis(redis.url(), log.options());
  const Limiter with_share(late, {steady_rule(9)}, LimiterOptions().local_share(0.3));
  const Limiter denying(late, {steady_rule(9).on_failure(OnFailure::deny)});
  EXPECT_EQ(log.count("--local-share"), 0);
  EXPECT_EQ(passes(Limiter(late, {steady_rule(9)}), 2), 2);
  EXPECT_EQ(log.count("--local-share"), 1);
}

TEST(RedisClusterDown, IsAnOutageThoughEveryNodeAnswers) {
  RedisServer node({"--cluster-enabled", "yes", "--cluster-port", std::to_string(free_port())});
  const auto change_slots = [&](const Arguments& command, const char* state) {
    ASSERT_EQ(node.call(command), "OK");
    ASSERT_TRUE(eventually([&] { return node.call({"CLUSTER", "INFO"}).starts_with(state); }));
  };
  change_slots({"CLUSTER", "ADDSLOTSRANGE", "0", "16383"}, "cluster_state:ok");
  const Store store = Store::redis("redis+cluster://" + node.address(), patient());
  const Limiter limiter(store, {steady_rule(9000)});
  ASSERT_FALSE(limiter.acquire({}).degraded());
  change_slots({"CLUSTER", "DELSLOTS", "0"}, "cluster_state:fail");
  for (int i = 0; i < 2000; ++i) {
    const Decision decision = limiter.acquire({});
    ASSERT_TRUE(decision.allowed() && decision.degraded()) << i;
  }
  EXPECT_LE(detail::Access::impl(store)->upkeep()->arrears().size(), 3);
  change_slots({"CLUSTER", "ADDSLOTS", "0"}, "cluster_state:ok");
  EXPECT_TRUE(eventually([&] { return exact_left(limiter) == 6999; }));
}

}  // namespace
}  // namespace sluice::test
