#include <gmock/gmock.h>

#include <future>
#include <random>

#include "limiter/server_api.h"
#include "rules/matching.h"
#include "tests/conformance/fixture.h"
#include "tests/support/counted_store.h"

namespace sluice::test {
namespace {

std::vector<Rule> each_prefetching(std::int64_t limit, std::chrono::milliseconds window) {
  std::vector<Rule> rules = each_algorithm(limit, window);
  rules.pop_back();
  return rules;
}

TEST_P(Conformance, ColdLocalTierAsksTheStore) {
  for (Rule rule : each_prefetching(10, 1h)) {
    use_alone(rule);
    ASSERT_EQ(passed_of(10), 10);
    use({rule.local_guard(100, 1s).remember_denials().prefetch()});
    EXPECT_EQ(ask().reason(), Reason::over_limit);
  }
}

TEST_P(Conformance, GuardStopsABurstBeforeTheStore) {
  const CountedStore counted(timed.store());
  limiter = Limiter(counted.store(), {Rule::fixed_window("r", 100, 1h).local_guard(5, 1s)});
  EXPECT_EQ(passed_of(50), 5);
  EXPECT_EQ(counted.calls(), 5);
  EXPECT_EQ(ask().retry_after(), 200ms);
  EXPECT_EQ(ask(6).reason(), Reason::exceeds_capacity);
  at(200ms);
  EXPECT_EQ(passed_of(2), 1);
  EXPECT_EQ(left(), 94);
}

TEST_P(Conformance, DenialSpendsNoGuard) {
  use({Rule::fixed_window("guarded", 100, 1h).local_guard(3, 1h),
       Rule::fixed_window("user", 1, 1h).key({"user"})});
  EXPECT_EQ(passed_of(9, {{"user", "a"}}), 1);
  EXPECT_EQ(passed_of(9), 2);
}

TEST_P(Conformance, RememberedDenialSparesTheStoreAndRespectsCost) {
  const CountedStore counted(timed.store());
  limiter = Limiter(counted.store(), {Rule::sliding_log("r", 5, 10s).remember_denials(1s)});
  EXPECT_TRUE(passes(3));
  for (int i = 0; i < 100; ++i) ASSERT_EQ(ask(3).retry_after(), 10s);
  EXPECT_EQ(counted.calls(), 2);
  at(999ms);
  EXPECT_EQ(ask(3).retry_after(), 9001ms);
  EXPECT_EQ(counted.calls(), 2);
  at(1s);
  EXPECT_FALSE(passes(3));
  EXPECT_TRUE(passes(2));
  EXPECT_EQ(counted.calls(), 4);
}

TEST_P(Conformance, RememberedDenialEndsAtItsRetryTime) {
  for (Rule rule : each_algorithm(2, 1s)) {
    use_alone(rule.remember_denials(1min));
    ASSERT_EQ(passed_of(2), 2);
    const std::chrono::microseconds retry = ask().retry_after();
    at(retry - 1us);
    EXPECT_FALSE(passes());
    at(retry);
    EXPECT_TRUE(passes());
  }
}

TEST_P(Conformance, RememberedDenialIsDroppedOnRefundResetAndReload) {
  const auto rule = [](std::int64_t limit) {
    return Rule::fixed_window("r", limit, 1h).unit("tokens").remember_denials(1min);
  };
  use({rule(5)});
  const std::string ticket = start({{"tokens", 5}});
  ASSERT_FALSE(passes({{"tokens", 1}}));
  ASSERT_EQ(limiter.settle(ticket, {{"tokens", 3}}), TicketStatus::ok);
  EXPECT_TRUE(passes({{"tokens", 2}}));

  ASSERT_FALSE(passes({{"tokens", 1}}));
  ASSERT_TRUE(limiter.reset({}).allowed());
  EXPECT_TRUE(passes({{"tokens", 5}}));

  ASSERT_FALSE(passes({{"tokens", 1}}));
  limiter.reload({rule(6)});
  EXPECT_TRUE(passes({{"tokens", 1}}));
  EXPECT_FALSE(passes({{"tokens", 1}}));
}

TEST_P(Conformance, AdmittedIdIsRepeatedPastTheLocalTier) {
  use({Rule::fixed_window("r", 1, 1h).local_guard(1, 1h).remember_denials()});
  ASSERT_TRUE(limiter.acquire({}, {}, AcquireOptions().id("a")).allowed());
  ASSERT_FALSE(passes());
  EXPECT_TRUE(limiter.acquire({}, {}, AcquireOptions().id("a")).repeated());
  EXPECT_FALSE(limiter.acquire({}, {}, AcquireOptions().id("b")).allowed());
}

TEST_P(Conformance, PrefetchAdmitsExactlyTheLimitInFewCalls) {
  for (Rule rule : each_prefetching(5000, 1h)) {
    timed.clear();
    const CountedStore counted(timed.store());
    limiter = Limiter(counted.store(), {rule.prefetch()});
    EXPECT_EQ(passed_of(6000), 5000) << rule.name();
    EXPECT_LT(counted.calls(), 100) << rule.name();
  }
}

TEST_P(Conformance, PrefetchHandsBackWhatGoesUnused) {
  for (Rule rule : each_prefetching(1000, std::chrono::days(366))) {
    use_alone(rule.prefetch());
    ASSERT_EQ(passed_of(101), 101);
    EXPECT_LT(left(), 899);
    timed.advance(1s);
    EXPECT_EQ(left(), 899);

    ASSERT_EQ(passed_of(101), 101);
    EXPECT_LT(left(), 798);
    use({rule});
    EXPECT_EQ(left(), 798);
  }
}

TEST_P(Conformance, PrefetchedBlockDiesWithItsWindow) {
  use({Rule::fixed_window("r", 1000, 1min).prefetch()});
  at(59'900ms);
  ASSERT_EQ(passed_of(101), 101);
  ASSERT_LT(left(), 899);
  at(60s);
  EXPECT_EQ(passed_of(1200), 1000);
}

TEST_P(Conformance, PrefetchIsStillAllOrNothing) {
  use({Rule::fixed_window("site", 500, 1h).prefetch(),
       Rule::fixed_window("user", 20, 1h).key({"user"})});
  EXPECT_EQ(passed_of(300, {{"user", "a"}}), 20);
  EXPECT_EQ(passed_of(600), 480);
}

TEST_P(Conformance, InstancesThatPrefetchStayWithinTheStatedBound) {
  constexpr std::int64_t kLimit = 200;
  constexpr std::int64_t kHeld = 10;
  std::mt19937 random(7);
  for (Rule rule :
       {Rule::fixed_window("fixed", kLimit, 1s), Rule::sliding_log("log", kLimit, 1s)}) {
    use_alone(rule.prefetch(kHeld));
    const std::array instances = {limiter, Limiter(timed.store(), {rule})};
    std::vector<std::int64_t> admitted;
    for (std::int64_t ms = 0; ms < 4000; ms += static_cast<std::int64_t>(random() % 40)) {
      at(std::chrono::milliseconds(ms));
      for (auto burst = random() % 30; burst > 0; --burst) {
        if (instances.at(random() % 2).acquire({}).allowed()) admitted.push_back(ms);
      }
      std::ignore = left();
    }
    EXPECT_GE(std::ssize(admitted), 3 * kLimit);
    const bool fixed = rule.name() == "fixed";
    for (const std::int64_t time : admitted) {
      const std::int64_t from = fixed ? time / 1000 * 1000 : time;
      const auto in_window = std::ranges::lower_bound(admitted, from + 1000) -
                             std::ranges::lower_bound(admitted, from);
      ASSERT_LE(in_window, fixed ? kLimit : kLimit + (2 * kHeld));
    }
  }
}

TEST_P(Conformance, ShardsAddUpToTheLimit) {
  for (Rule rule : each_prefetching(11, 1h)) {
    use_alone(rule.shards(3));
    EXPECT_EQ(passed_of(20), 11);
    const Decision denied = ask();
    EXPECT_EQ(denied.limits()[0].limit(), 11);
    EXPECT_EQ(denied.limits()[0].remaining(), 0);
    timed.advance(denied.retry_after() - 1us);
    EXPECT_FALSE(passes());
    timed.advance(1us);
    EXPECT_TRUE(passes());
    ASSERT_TRUE(limiter.reset({}).allowed());
    EXPECT_EQ(ask(5).reason(), Reason::exceeds_capacity);
    EXPECT_EQ(passed_of(20), 11);
  }
}

TEST_P(Conformance, ShadowRuleWithShardsPredictsEnforcement) {
  use({Rule::sliding_log("r", 12, 1h).shards(4).shadow()});
  for (int i = 0; i < 13; ++i) EXPECT_EQ(ask().limits()[0].allowed(), i < 12);
}

TEST_P(Conformance, RememberedDenialEndsWhenTheCounterChangesHere) {
  use({Rule::token_bucket("r", 10, 10h).remember_denials(1min)});
  ASSERT_TRUE(ask(5).allowed());
  EXPECT_EQ(ask(6).retry_after(), 1h);
  ASSERT_TRUE(ask(3).allowed());
  EXPECT_EQ(ask(6).retry_after(), 4h);
}

TEST_P(Conformance, BusyBucketIsDrainedInBlocks) {
  const CountedStore counted(timed.store());
  const Limiter busy(counted.store(), {Rule::token_bucket("r", 10'000, 1s).burst(1000).prefetch()});
  int admitted = 0;
  for (int tick = 0; tick < 500; ++tick) {
    timed.advance(1ms);
    for (int i = 0; i < 20; ++i) admitted += busy.acquire({}).allowed() ? 1 : 0;
  }
  EXPECT_LE(admitted, 6000);
  EXPECT_GE(admitted, 5880);
  EXPECT_LT(counted.calls(), 200);
}

TEST_P(Conformance, ShardedLeasesReturnToTheirShard) {
  use({Rule::concurrency("r", 5).shards(4)});
  std::vector<std::string> tickets(5);
  for (std::string& ticket : tickets) ticket = start();
  EXPECT_FALSE(passes());
  for (const std::string& ticket : tickets) {
    ASSERT_EQ(limiter.settle(ticket), TicketStatus::ok);
    start();
    EXPECT_FALSE(passes());
  }
}

TEST_P(Conformance, ReloadKeepsUsageAndTickets) {
  use({Rule::sliding_log("r", 10, 1h).unit("tokens")});
  const std::string ticket = start({{"tokens", 8}});
  EXPECT_THROW(limiter.reload({Rule::sliding_log("r", -1, 1h)}), ConfigError);
  EXPECT_EQ(left(), 2);
  limiter.reload({Rule::sliding_log("r", 20, 1h).unit("tokens")});
  EXPECT_EQ(left(), 12);
  EXPECT_EQ(limiter.settle(ticket, {{"tokens", 3}}), TicketStatus::ok);
  EXPECT_EQ(left(), 17);
}

TEST_P(Conformance, RefundWithoutATicketStopsAtZero) {
  detail::RuleSet rules;
  const auto refund = [&](std::int64_t cost) {
    detail::Checks checks;
    ASSERT_FALSE(match_rules(rules, detail::Amendments::none(), {}, cost, checks));
    std::promise<void> done;
    detail::ServerApi(limiter).refund(checks, [&] { done.set_value(); });
    done.get_future().wait();
  };
  for (const Rule& rule : each_algorithm(10, 1h)) {
    use_alone(rule);
    rules = detail::RuleSet({rule});
    for (int i = 0; i < 9; ++i) {
      ASSERT_TRUE(passes());
      refund(1);
    }
    ASSERT_TRUE(passes());
    EXPECT_EQ(left(), 9);
    refund(5);
    refund(5);
    EXPECT_EQ(passed_of(20), 10);
  }
}

}  // namespace
}  // namespace sluice::test
