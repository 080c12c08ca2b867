#include "tests/conformance/fixture.h"

namespace sluice::test {
namespace {

TEST_P(Conformance, DenialSpendsNoOtherQuota) {
  for (const Rule& site : each_algorithm(10, 1min)) {
    timed.clear();
    use({site, Rule::sliding_log("user", 2, 1min).key({"user"})});
    EXPECT_EQ(passed_of(8, {{"user", "a"}}), 2) << site.name();
    EXPECT_EQ(left(), 8) << site.name();
  }
}

TEST_P(Conformance, RetryTimeIsThatOfTheSlowestRule) {
  use({Rule::sliding_log("fast", 1, 1s), Rule::sliding_log("slow", 1, 9s),
       Rule::sliding_log("roomy", 5, 1h)});
  EXPECT_TRUE(passes());
  const Decision decision = ask();
  EXPECT_EQ(decision.retry_after(), 9s);
  EXPECT_THAT(decision.limits(),
              testing::ElementsAre(testing::Property(&LimitStatus::retry_after, 1s),
                                   testing::Property(&LimitStatus::name, "slow"),
                                   testing::Property(&LimitStatus::allowed, true)));
}

TEST_P(Conformance, RulesOnOneUserDoNotShareCounters) {
  use({Rule::fixed_window("A", 9, 1min).key({"user"}),
       Rule::fixed_window("B", 9, 1min).key({"user"}).when("path", "/b")});
  EXPECT_EQ(passed_of(5, {{"user", "u"}}), 5);
  EXPECT_EQ(left(1, {{"user", "u"}, {"path", "/b"}}), 9);
}

TEST_P(Conformance, KeyValuesNeverCollide) {
  use({Rule::fixed_window("r", 1, 1min).key({"x", "y"})});
  const std::string longer(4000, 'v');
  const std::vector<std::pair<std::string, std::string>> values = {
      {"a:b", "c"},        {"a", "b:c"},
      {"a%3Ab", "c"},      {"", "a:b:c"},
      {"{a}", "b"},        {"a", "b"},
      {"A", "b"},          {"a ", "b"},
      {"用户", "\r\n"},    {"", ""},
      {"a", longer},       {"a" + longer, ""},
      {"a", longer + "w"}, {std::string("a\0", 2), "b"}};
  for (const auto& [x, y] : values) EXPECT_EQ(passed_of(2, {{"x", x}, {"y", y}}), 1) << x;
}

TEST_P(Conformance, FirstMatchingOverrideChangesTheNumbers) {
  use({Rule::token_bucket("r", 2, 1min)
           .key({"tenant"})
           .add_override(Override().when("tenant", "acme").limit(5))
           .add_override(Override().when("tenant", Match::prefix("a")).limit(3).window(1h))});
  EXPECT_EQ(passed_of(9, {{"tenant", "acme"}}), 5);
  EXPECT_EQ(passed_of(9, {{"tenant", "apex"}}), 3);
  EXPECT_EQ(passed_of(9, {{"tenant", "other"}}), 2);
  EXPECT_EQ(ask({}, {{"tenant", "apex"}}).retry_after(), 20min);
}

TEST_P(Conformance, MissingAttributeSkipsOrRejects) {
  use({Rule::fixed_window("optional", 1, 1min).key({"user"})});
  EXPECT_EQ(passed_of(3), 3);
  EXPECT_TRUE(ask().limits().empty());
  use({Rule::fixed_window("site", 5, 1min),
       Rule::fixed_window("required", 1, 1min).key({"user"}).missing(Missing::reject)});
  const Decision decision = ask();
  EXPECT_EQ(decision.reason(), Reason::invalid_request);
  EXPECT_EQ(decision.field(), "attributes.user");
  EXPECT_EQ(left(0, {{"user", "a"}}), 5);
}

TEST_P(Conformance, ShadowRulesReportButNeverDenyOrDelay) {
  for (Rule rule : each_algorithm(2, 1min)) {
    use_alone(rule.shadow());
    for (const bool would_pass : {true, true, false}) {
      const Decision decision = ask();
      EXPECT_TRUE(decision.allowed());
      EXPECT_EQ(decision.wait(), 0s);
      EXPECT_EQ(decision.limits()[0].allowed(), would_pass);
    }
    EXPECT_TRUE(passes(3));
  }
}

TEST_P(Conformance, EachRuleCountsItsOwnUnit) {
  use({Rule::fixed_window("calls", 10, 1min),
       Rule::fixed_window("tokens", 100, 1min).unit("tokens")});
  EXPECT_TRUE(passes({{"tokens", 60}}));
  EXPECT_FALSE(passes({{"tokens", 60}}));
  EXPECT_TRUE(passes(3));
  EXPECT_EQ(left(0), 6);
  EXPECT_EQ(left(1), 40);
}

TEST_P(Conformance, PeekChargesNothing) {
  for (Rule rule : each_algorithm(2, 1min)) {
    use_alone(rule.count(Count::attempts));
    for (int i = 0; i < 3; ++i) EXPECT_TRUE(limiter.peek({}).allowed());
    EXPECT_EQ(passed_of(2), 2);
    EXPECT_EQ(limiter.peek({}).retry_after(), limiter.peek({}).retry_after());
    EXPECT_EQ(limiter.peek({}).reason(), Reason::over_limit);
  }
}

TEST_P(Conformance, ResetClearsOnlyWhatItNames) {
  for (Rule rule : each_algorithm(2, 1min)) {
    timed.clear();
    use({rule.key({"user"}), Rule::fixed_window("site", 10, 1min)});
    EXPECT_EQ(passed_of(3, {{"user", "a"}}) + passed_of(3, {{"user", "b"}}), 4);
    EXPECT_EQ(limiter.reset({{"user", "a"}}, {rule.name()}).limits().at(0).remaining(), 2);
    EXPECT_EQ(left(0, {{"user", "a"}}), 2);
    EXPECT_EQ(left(0, {{"user", "b"}}), 0);
    EXPECT_EQ(left(), 6);
    EXPECT_TRUE(limiter.reset({{"user", "b"}}).allowed());
    EXPECT_EQ(left(), 10);
  }
  EXPECT_EQ(limiter.reset({}, {"no such rule"}).field(), "rules");
  EXPECT_TRUE(limiter.reset({}, {"leaky"}).limits().empty());
}

TEST_P(Conformance, AttemptsCountDeniedRequestsToo) {
  use({Rule::sliding_log("attempts", 4, 10s).count(Count::attempts),
       Rule::sliding_log("r", 1, 1s)});
  EXPECT_EQ(passed_of(3), 1);
  EXPECT_EQ(left(), 1);
  // This attempt fills the first rule, so it is that rule which decides the retry time.
  EXPECT_EQ(ask().retry_after(), 10s);
}

TEST_P(Conformance, FloodOfAttemptsKeepsItsAnswers) {
  use({Rule::sliding_log("r", 10, 1h).count(Count::attempts)});
  for (int i = 0; i < 1500; ++i) {
    timed.advance(1ms);
    std::ignore = ask();
  }
  EXPECT_EQ(limiter.peek({}).retry_after(), 1h - 9ms);
  if (GetParam() != StoreKind::memory) {
    EXPECT_EQ(timed.redis().call({"ZCARD", timed.redis().keys().at(0)}), "1025");
  }
}

}  // namespace
}  // namespace sluice::test
