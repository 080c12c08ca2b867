#include <map>

#include "tests/conformance/fixture.h"

namespace sluice::test {
namespace {

using std::chrono::sys_days;
using std::chrono::year;

INSTANTIATE_TEST_SUITE_P(Stores, Conformance,
                         testing::Values(StoreKind::memory, StoreKind::redis, StoreKind::module),
                         [](const auto& store) {
                           return (std::array{"memory", "redis", "redis_module"}).at(store.index);
                         });

TEST_P(Conformance, DeniedCostIsNotCharged) {
  for (const Rule& rule : each_algorithm(10, 1min)) {
    if (rule.name() == "leaky") continue;
    use_alone(rule);
    EXPECT_TRUE(passes(4));
    EXPECT_EQ(ask(7).reason(), Reason::over_limit);
    EXPECT_EQ(left(), 6);
  }
}

TEST_P(Conformance, CostAboveCapacityHasNoRetryTime) {
  for (const Rule& rule : each_algorithm(10, 1min)) {
    use_alone(rule);
    const Decision decision = ask(11);
    EXPECT_EQ(decision.reason(), Reason::exceeds_capacity);
    EXPECT_FALSE(decision.retryable());
    EXPECT_EQ(decision.limits()[0].remaining(), 10);
  }
  use({Rule::token_bucket("burst", 10, 1min).burst(20)});
  EXPECT_EQ(ask(21).reason(), Reason::exceeds_capacity);
  EXPECT_TRUE(passes(20));
}

TEST_P(Conformance, ZeroCostPassesAndChargesNothing) {
  for (const Rule& rule : each_algorithm(5, 1min)) {
    use_alone(rule);
    EXPECT_TRUE(passes(0));
    EXPECT_EQ(left(), 5);
    EXPECT_EQ(passed_of(6), 5);
    EXPECT_TRUE(passes(0));
  }
}

TEST_P(Conformance, LimitZeroDeniesEverything) {
  std::vector<Rule> rules = each_algorithm(0, 1min);
  rules.push_back(Rule::token_bucket("with burst", 0, 1min).burst(5).count(Count::attempts));
  rules.push_back(Rule::concurrency("calls", 0));
  for (const Rule& rule : rules) {
    use_alone(rule);
    EXPECT_EQ(ask(1).reason(), Reason::exceeds_capacity);
    EXPECT_FALSE(passes(0));
    EXPECT_EQ(left(), 0);
  }
}

TEST_P(Conformance, OnlyFixedWindowsDoubleAtAnEdge) {
  const std::map<std::string, int> expected = {{"fixed", 200},    {"log", 100},   {"sliding", 100},
                                               {"weighted", 100}, {"token", 101}, {"leaky", 101}};
  for (const Rule& rule : each_algorithm(100, 1min)) {
    use_alone(rule);
    at(59s);
    const int before = passed_of(100);
    at(60s);
    EXPECT_EQ(before + passed_of(100), expected.at(rule.name()));
  }
}

TEST_P(Conformance, DeniedRequestPassesAtItsRetryTimeAndNotATickBefore) {
  for (const Rule& rule : each_algorithm(7, 9973ms)) {
    use_alone(rule);
    for (int round = 0; round < 12; ++round) {
      const int cost = 1 + (round * 5 % 7);
      while (passes(cost)) timed.advance(1237us);
      timed.advance(ask(cost).retry_after() - 1us);
      EXPECT_EQ(ask(cost).retry_after(), 1us);
      timed.advance(1us);
      EXPECT_TRUE(passes(cost));
    }
  }
}

TEST_P(Conformance, SubWindowsKeepHistory) {
  use({Rule::sliding_window("r", 100, 10s).buckets(10)});
  int passed = 0;
  for (auto time = 0ms; time < 10s; time += 20ms) {
    at(time);
    passed += passed_of(1);
  }
  EXPECT_EQ(passed, 100);
}

TEST_P(Conformance, SubWindowsForgetHistory) {
  use({Rule::sliding_window("r", 100, 10s).buckets(10)});
  for (auto time = 0ms; time < 40s; time += 200ms) {
    at(time);
    ASSERT_TRUE(passes());
  }
}

TEST_P(Conformance, StrictSubWindowsCoverEverySpan) {
  for (const bool strict : {false, true}) {
    use_alone(Rule::sliding_window("r", 1, 10s).buckets(10).strict(strict));
    at(999ms);
    EXPECT_TRUE(passes());
    at(10s);
    EXPECT_EQ(passes(), !strict);
  }
}

TEST_P(Conformance, LogTellsRequestsOfOneInstantApart) {
  use({Rule::sliding_log("r", 3, 1s)});
  EXPECT_EQ(passed_of(5), 3);
}

TEST_P(Conformance, LogRetryTimeFollowsTheCost) {
  use({Rule::sliding_log("r", 5, 10s)});
  for (auto time = 0s; time < 5s; ++time) {
    at(time);
    EXPECT_TRUE(passes());
  }
  at(5s);
  EXPECT_EQ(ask(3).retry_after(), 7s);
}

TEST_P(Conformance, LongLogStaysExactWhenMostOfItExpiresAtOnce) {
  use({Rule::sliding_log("r", 1000, 10s)});
  EXPECT_EQ(passed_of(700), 700);
  at(5s);
  EXPECT_EQ(passed_of(301), 300);
  at(10s);
  EXPECT_EQ(ask().limits()[0].remaining(), 699);
  EXPECT_EQ(ask(999).retry_after(), 5s);
  EXPECT_EQ(ask(1000).retry_after(), 10s);
}

TEST_P(Conformance, TokenBucketDoesNotRound) {
  use({Rule::token_bucket("thirds", 3, 1s).burst(1)});
  for (int i = 0; i < 50; ++i) {
    timed.advance(1'000'003us);
    EXPECT_EQ(passed_of(2), 1);
  }
  use_alone(Rule::token_bucket("slow", 10, 30s));
  for (auto time = 0s; time <= 6s; ++time) {
    at(time);
    EXPECT_TRUE(passes());
  }
  EXPECT_EQ(left(), 5);
}

TEST_P(Conformance, LargestLimitOverAYearIsExact) {
  constexpr std::int64_t kLimit = 1'000'000'000'000'000;
  use({Rule::token_bucket("r", kLimit, std::chrono::days(366))});
  EXPECT_TRUE(passes(kLimit));
  at(std::chrono::days(122));
  EXPECT_EQ(left(), 333'333'333'333'333);
  EXPECT_EQ(ask(333'333'333'333'334).retry_after(), 1us);
  EXPECT_TRUE(passes(333'333'333'333'333));
  at(std::chrono::days(366));
  EXPECT_EQ(left(), 666'666'666'666'667);
}

TEST_P(Conformance, TimeThatRunsBackwardsGrantsNothing) {
  for (const Rule& rule : each_algorithm(5, 1s)) {
    use_alone(rule);
    at(10s);
    EXPECT_EQ(passed_of(5), 5);
    for (const auto time : {9s, 2s, 10s}) {
      at(time);
      EXPECT_FALSE(passes());
    }
  }
}

TEST_P(Conformance, ChangedLimitKeepsWhatWasUsed) {
  for (std::size_t i = 0; i < 6; ++i) {
    use_alone(each_algorithm(10, 1min)[i]);
    EXPECT_EQ(passed_of(4), 4);
    use({each_algorithm(100, 1min)[i]});
    EXPECT_EQ(left(), 96);
    use({each_algorithm(3, 1min)[i]});
    EXPECT_FALSE(passes());
  }
  use_alone(Rule::token_bucket("r", 1, 1s).burst(16));
  EXPECT_EQ(passed_of(3), 3);
  use({Rule::token_bucket("r", 100, 1s).burst(16)});
  EXPECT_EQ(ask().limits()[0].remaining(), 12);
}

TEST_P(Conformance, ChangedMeaningStartsANewCounter) {
  const Attributes both = {{"a", "1"}, {"b", "1"}};
  for (const Rule& rule :
       {Rule::fixed_window("r", 1, 1min).key({"a"}), Rule::sliding_log("r", 1, 1min).key({"a"}),
        Rule::fixed_window("r", 1, 2min).key({"a"}), Rule::fixed_window("r", 1, 1min).key({"b"})}) {
    use({rule});
    EXPECT_EQ(passed_of(2, both), 1);
  }
}

TEST_P(Conformance, LeakyBucketDelaysInsteadOfDenying) {
  use({Rule::leaky_bucket("r", 10, 1s).max_wait(250ms)});
  for (const auto wait : {0ms, 100ms, 200ms}) {
    const Decision decision = ask();
    EXPECT_TRUE(decision.allowed());
    EXPECT_EQ(decision.wait(), wait);
  }
  EXPECT_EQ(ask().retry_after(), 50ms);
  use_alone(Rule::leaky_bucket("no queue", 10, 1s));
  EXPECT_TRUE(passes(3));
  EXPECT_EQ(ask().retry_after(), 300ms);
}

TEST_P(Conformance, WindowFromTheFirstRequest) {
  use({Rule::fixed_window("r", 2, 1min).align(Align::first_request)});
  at(50s);
  EXPECT_EQ(passed_of(3), 2);
  at(60s);
  EXPECT_EQ(ask().retry_after(), 50s);
}

TEST_P(Conformance, CalendarWindowsFollowTheirZone) {
  struct Case {
    std::string window;
    std::string zone;
    ManualClock::TimePoint asked;
    ManualClock::TimePoint resets;
  };
  const auto day = [](int y, unsigned m, unsigned d) {
    return sys_days(year(y) / std::chrono::month(m) / std::chrono::day(d));
  };
  for (const Case& one : std::vector<Case>{
           {"1mo", "UTC", day(2026, 2, 15), day(2026, 3, 1)},
           {"1mo", "UTC", day(2028, 2, 29), day(2028, 3, 1)},
           {"3mo", "UTC", day(2026, 5, 15), day(2026, 7, 1)},
           {"1w", "UTC", day(2026, 1, 11) + 23h, day(2026, 1, 12)},
           {"7d", "UTC", day(2026, 1, 11), day(2026, 1, 15)},
           {"1d", "UTC", day(2026, 1, 11) + 3h, day(2026, 1, 12)},
           {"1mo", "Asia/Kolkata", day(2026, 1, 31) + 19h, day(2026, 2, 28) + 18h + 30min},
           // Days of 23 and 25 hours.
           {"1d", "America/New_York", day(2025, 3, 9) + 5h, day(2025, 3, 10) + 4h},
           {"1d", "America/New_York", day(2024, 11, 3) + 4h, day(2024, 11, 4) + 5h},
           {"1w", "Europe/Paris", day(2024, 3, 25), day(2024, 3, 31) + 22h},
           // A midnight that is skipped, one that comes twice, and a date that comes back.
           {"1d", "America/Sao_Paulo", day(2018, 11, 3) + 12h, day(2018, 11, 4) + 3h},
           {"1d", "America/Havana", day(2024, 11, 3) + 4h + 30min, day(2024, 11, 4) + 5h},
           {"1d", "America/St_Johns", day(2010, 11, 7) + 3h, day(2010, 11, 8) + 3h + 30min}}) {
    use_alone(parse_rules("rules: [{name: " + one.zone + one.window +
                          ", algorithm: fixed_window, limit: 1, window: " + one.window +
                          ", timezone: " + one.zone + "}]")[0]);
    timed.set(one.asked);
    EXPECT_EQ(ask().limits().at(0).reset_after(), one.resets - one.asked);
    timed.set(one.resets - 1us);
    EXPECT_EQ(ask().retry_after(), 1us);
    timed.set(one.resets);
    EXPECT_EQ(passed_of(2), 1);
  }
}

}  // namespace
}  // namespace sluice::test
