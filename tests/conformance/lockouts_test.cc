#include <atomic>
#include <thread>

#include "tests/conformance/fixture.h"

namespace sluice::test {
namespace {

Rule with_lockout(Rule rule) {
  return rule.count(Count::failures).clear_on_success().block({10min, 1h, 5h});
}

Rule login_rule(std::int64_t limit) {
  return with_lockout(Rule::sliding_log("login", limit, std::chrono::days(30)));
}

/// Fails until it is turned away, and returns for how long that blocks the key.
std::chrono::microseconds fail_until_blocked(const Limiter& limiter, int allowed_failures) {
  for (int i = 0; i < allowed_failures; ++i) {
    Decision attempt = limiter.acquire({}, {}, unheld());
    EXPECT_EQ(attempt.reason(), Reason::ok);
    EXPECT_EQ(attempt.ticket().settle({}, false), TicketStatus::ok);
  }
  const Decision denial = limiter.acquire({}, {}, unheld());
  EXPECT_EQ(denial.reason(), Reason::blocked);
  return denial.retry_after();
}

TEST_P(Conformance, OnlyFailuresCountAndAnUnsettledAttemptIsOne) {
  for (Rule rule : each_algorithm(5, 1h)) {
    use_alone(rule.count(Count::failures));
    EXPECT_EQ(limiter.settle(start(), {}, false), TicketStatus::ok);
    const std::string running = start();
    EXPECT_EQ(left(), 3);
    EXPECT_EQ(limiter.settle(running, {}, true), TicketStatus::ok);
    EXPECT_EQ(left(), 4);
    EXPECT_TRUE(passes());
    EXPECT_EQ(left(), 3);
  }
}

TEST_P(Conformance, DroppedTicketFreesItsSlotButIsNoSuccess) {
  use({login_rule(5), Rule::concurrency("slots", 2),
       Rule::fixed_window("served", 5, 1h).count(Count::successes)});
  EXPECT_TRUE(passes());
  EXPECT_EQ(left(1), 2);
  EXPECT_EQ(left(0), 4);
  EXPECT_EQ(left(2), 4);
}

TEST_P(Conformance, BlockStartsAtTheFirstDenialAndLeavesAnUnusedCounter) {
  for (Rule rule : each_algorithm(3, 24h)) {
    for (const Count count : {Count::admitted, Count::attempts, Count::failures}) {
      use_alone(rule.count(count).block({10min}));
      EXPECT_EQ(ask(4).reason(), Reason::exceeds_capacity);
      std::ignore = limiter.reset({});
      EXPECT_EQ(passed_of(3), 3);
      const Decision full = limiter.peek({});
      EXPECT_EQ(full.reason(), Reason::over_limit);
      EXPECT_GT(full.retry_after(), 1h);

      at(1min);
      EXPECT_EQ(fail_until_blocked(limiter, 0), 10min);
      at(11min - 1us);
      EXPECT_EQ(passed_of(5), 0);
      const Decision last = limiter.peek({});
      EXPECT_EQ(last.reason(), Reason::blocked);
      EXPECT_EQ(last.retry_after(), 1us);
      EXPECT_EQ(last.limits().at(0).reset_after(), 1us);
      EXPECT_EQ(last.limits().at(0).remaining(), 0);
      at(11min);
      EXPECT_EQ(passed_of(5), 3);
    }
  }
}

TEST_P(Conformance, BlocksGrowUntilADayHasPassedWithoutOne) {
  use({login_rule(2)});
  for (const auto step : {10min, 60min, 300min, 300min}) {
    EXPECT_EQ(fail_until_blocked(limiter, 2), step);
    timed.advance(step + 24h - 1us);
  }
  timed.advance(1us);
  EXPECT_EQ(fail_until_blocked(limiter, 2), 10min);
}

TEST_P(Conformance, SuccessClearsTheCounterAndTheBlocksOnce) {
  for (const Rule& rule : each_algorithm(3, 24h)) {
    use_alone(with_lockout(rule));
    EXPECT_EQ(fail_until_blocked(limiter, 3), 10min);
    at(10min);
    EXPECT_EQ(passed_of(2), 2);
    const std::string success = start();
    EXPECT_EQ(limiter.settle(success, {}, true), TicketStatus::ok);
    EXPECT_EQ(fail_until_blocked(limiter, 3), 10min);
    EXPECT_EQ(limiter.settle(success, {}, true), TicketStatus::already_settled);
    EXPECT_EQ(ask().reason(), Reason::blocked);
  }
}

TEST_P(Conformance, SuccessClearsOnlyTheRulesThatSaySo) {
  use({Rule::fixed_window("by_address", 9, 1h).count(Count::failures), login_rule(9)});
  EXPECT_EQ(passed_of(3), 3);
  EXPECT_EQ(limiter.settle(start(), {}, true), TicketStatus::ok);
  EXPECT_EQ(left(0), 6);
  EXPECT_EQ(left(1), 9);
}

TEST_P(Conformance, ResetLiftsABlockAndForgetsItsStep) {
  use({login_rule(1)});
  EXPECT_EQ(fail_until_blocked(limiter, 1), 10min);
  EXPECT_TRUE(limiter.reset({}).allowed());
  EXPECT_EQ(fail_until_blocked(limiter, 1), 10min);
}

TEST_P(Conformance, AnotherRulesDenialStartsNoBlockAndABlockChargesNoOtherRule) {
  use({login_rule(2), Rule::fixed_window("pace", 1, 1min)});
  EXPECT_EQ(passed_of(5), 1);
  EXPECT_EQ(ask().reason(), Reason::over_limit);
  at(1min);
  EXPECT_TRUE(passes());
  at(2min);
  EXPECT_EQ(ask().reason(), Reason::blocked);
  EXPECT_EQ(left(1), 1);
}

TEST_P(Conformance, ShadowRuleReportsItsBlockAndDeniesNothing) {
  use({login_rule(1).shadow()});
  EXPECT_TRUE(passes());
  for (int i = 0; i < 2; ++i) {
    Decision decision = ask();
    EXPECT_EQ(decision.reason(), Reason::ok);
    EXPECT_FALSE(decision.limits().at(0).allowed());
    EXPECT_EQ(decision.limits().at(0).retry_after(), 10min);
    // Enforced, the rule would not have let this success happen.
    EXPECT_EQ(decision.ticket().settle({}, true), TicketStatus::ok);
  }
  use({login_rule(1)});
  EXPECT_EQ(ask().reason(), Reason::blocked);
}

TEST_P(Conformance, AdmittedIdKeepsItsAnswerDuringABlock) {
  use({login_rule(1)});
  const std::string ticket = limiter.acquire({}, {}, unheld().id("first")).ticket().detach();
  EXPECT_EQ(limiter.acquire({}, {}, unheld().id("first")).ticket().detach(), ticket);
  EXPECT_EQ(limiter.peek({}).reason(), Reason::over_limit);
  for (int i = 0; i < 2; ++i) {
    const Decision denial = limiter.acquire({}, {}, unheld().id("second"));
    EXPECT_EQ(denial.reason(), Reason::blocked);
    EXPECT_EQ(denial.retry_after(), 10min);
  }
  EXPECT_EQ(limiter.acquire({}, {}, unheld().id("first")).ticket().detach(), ticket);
}

TEST_P(Conformance, ParallelGuessesCannotOvershoot) {
  for (const Rule& rule : each_algorithm(5, 24h)) {
    use_alone(with_lockout(rule));
    std::atomic<int> passed = 0;
    std::vector<std::jthread> guessers(8);
    for (std::jthread& guesser : guessers) guesser = std::jthread([&] { passed += passed_of(8); });
    guessers.clear();
    EXPECT_EQ(passed, 5);
    EXPECT_EQ(ask().retry_after(), 10min);
  }
}

TEST_P(Conformance, RememberedDenialIsABlockUntilASuccessClearsIt) {
  use(parse_rules(R"(rules:
    - {name: login, algorithm: fixed_window, limit: 1, window: 1d, count: failures,
       clear_on_success: true, block: 10m, local: {denials: 1m}})"));
  const std::string running = start();
  for (int i = 0; i < 2; ++i) EXPECT_EQ(fail_until_blocked(limiter, 0), 10min);
  EXPECT_EQ(limiter.settle(running, {}, true), TicketStatus::ok);
  EXPECT_TRUE(passes());
}

TEST_P(Conformance, UsageListsAKeyOnceWithOrWithoutItsBlock) {
  use({login_rule(2)});
  const auto listed = [&] {
    std::vector<bool> blocked;
    const Page<KeyUsage> page = limiter.usage("login");
    for (const KeyUsage& item : page.items()) blocked.push_back(item.blocked());
    return blocked;
  };
  EXPECT_EQ(fail_until_blocked(limiter, 2), 10min);
  EXPECT_THAT(listed(), testing::ElementsAre(true));
  at(10min);
  EXPECT_THAT(listed(), testing::IsEmpty());
  EXPECT_TRUE(passes());
  EXPECT_THAT(listed(), testing::ElementsAre(false));
}

TEST(MemoryBlocks, CountTowardsMaxKeysUntilTheyAreForgotten) {
  ManualClock clock(TimedStore::kStart);
  const Limiter limiter(Store::memory(MemoryOptions().max_keys(1).clock(clock)),
                        {login_rule(1).key({"user"}).on_failure(OnFailure::deny)});
  const auto reason_for = [&](const char* name) {
    return limiter.acquire({{"user", name}}).reason();
  };
  EXPECT_EQ(reason_for("a"), Reason::ok);
  for (int i = 0; i < 2; ++i) EXPECT_EQ(reason_for("a"), Reason::blocked);
  EXPECT_EQ(reason_for("b"), Reason::store_unavailable);
  clock.set(TimedStore::kStart + 10min + 24h);
  EXPECT_EQ(reason_for("b"), Reason::ok);
}

TEST(LockoutRules, AreRefusedWhereTheyCannotWork) {
  const auto field_of = [](const Rule& rule) -> std::string {
    try {
      const Limiter limiter({rule});
    } catch (const ConfigError& error) {
      return error.field();
    }
    return "none";
  };
  const auto plain = [] { return Rule::fixed_window("r", 100, 1h); };
  using Steps = std::vector<std::chrono::milliseconds>;
  using testing::EndsWith;
  EXPECT_EQ(field_of(plain().block(Steps(16, std::chrono::days(366)))), "none");
  for (const Rule& rule : {Rule::concurrency("r", 1).block({1s}), plain().shards(2).block({1s}),
                           plain().block({}), plain().block(Steps(17, 1s))})
    EXPECT_THAT(field_of(rule), EndsWith("block"));
  EXPECT_THAT(field_of(plain().block({1ms, 0ms})), EndsWith("block[1]"));
  EXPECT_THAT(field_of(plain().block({std::chrono::days(366) + 1ms})), EndsWith("block[0]"));
  for (const Rule& rule :
       {plain().clear_on_success(), plain().count(Count::failures).clear_on_success().shards(2)})
    EXPECT_THAT(field_of(rule), EndsWith("clear_on_success"));
  const auto prefetching = [] {
    return parse_rules(
        "rules: [{name: r, algorithm: fixed_window, limit: 99, window: 1h, block: 1s, local: "
        "{prefetch: 9}}]");
  };
  EXPECT_THAT(prefetching,
              testing::ThrowsMessage<ConfigError>(testing::HasSubstr("block: cannot")));
}

}  // namespace
}  // namespace sluice::test
