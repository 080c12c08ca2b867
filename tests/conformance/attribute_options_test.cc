// limit_from, anchor_from and ignore_case.
#include "tests/conformance/fixture.h"

namespace sluice::test {
namespace {

using std::chrono::sys_days;

Rule billed(std::int64_t limit) {
  return Rule::fixed_window("plan", limit, CalendarUnit::month).anchor_from("since");
}

TEST_P(Conformance, SpellingsOfOneValueShareACounter) {
  const std::string padding(200, 'x');
  const std::vector<std::pair<std::string, std::string>> spellings = {
      {"Ann@Example.com", "ann@example.COM"},
      {"ÉLODIE", "élodie"},
      {"Straße", "STRASSE"},
      {"ΟΔΟΣ", "οδος"},
      {"A\xFF", "a\xFF"},
      {"A" + padding, "a" + padding}};
  for (const char* name : {"email", "api_key"}) {
    use_alone(Rule::sliding_log("r", 1, 1min).key({name, "org"}).ignore_case({name}));
    for (const auto& [one, other] : spellings) {
      EXPECT_TRUE(passes({}, {{name, one}, {"org", "a"}})) << one;
      EXPECT_FALSE(passes({}, {{name, other}, {"org", "a"}})) << one;
      EXPECT_TRUE(passes({}, {{name, one}, {"org", "A"}})) << one;
    }
  }
}

TEST_P(Conformance, IgnoringCaseKeepsCountersAndLeavesConditionsAlone) {
  Rule rule = Rule::sliding_log("r", 5, 1min).key({"email"}).when("email", Match::prefix("a"));
  use({rule});
  EXPECT_EQ(passed_of(2, {{"email", "ann"}}), 2);
  limiter.reload({rule.ignore_case({"email"})});
  EXPECT_EQ(left(0, {{"email", "aNN"}}), 3);
  EXPECT_THAT(limiter.peek({{"email", "Ann"}}).limits(), testing::IsEmpty());
}

TEST_P(Conformance, MonthsRunFromEachCustomersAnchor) {
  use({billed(2).key({"since"})});
  const Attributes last_day = {{"since", "2025-10-31"}};
  for (const sys_days end : {sys_days(2026y / 1 / 31), sys_days(2026y / 2 / 28),
                             sys_days(2026y / 3 / 31), sys_days(2026y / 4 / 30)}) {
    EXPECT_EQ(passed_of(3, last_day), 2);
    timed.set(end - 1us);
    EXPECT_EQ(ask({}, last_day).retry_after(), 1us);
    timed.set(end);
  }
  EXPECT_EQ(ask({}, {{"since", "2030-07-02T06:00:00Z"}}).limits().at(0).reset_after(), 54h);
}

TEST_P(Conformance, ChangedAnchorAppliesWhenThePeriodEnds) {
  use({billed(2)});
  const Attributes later = {{"since", "2026-01-20"}};
  EXPECT_EQ(passed_of(2, {{"since", "2026-01-10"}}), 2);
  EXPECT_EQ(ask({}, later).retry_after(), 5 * 24h);
  at(5 * 24h);
  EXPECT_EQ(ask({}, later).limits().at(0).reset_after(), 10 * 24h);
  at(15 * 24h);
  // Without the attribute, the calendar's months apply.
  EXPECT_EQ(ask().limits().at(0).reset_after(), 12 * 24h);
}

TEST_P(Conformance, LimitFromOutranksTheFileAndYieldsToAStoredOverride) {
  use(parse_rules(
      "rules: [{name: r, key: user, algorithm: token_bucket, limit: 1, window: 1m, limit_from: "
      "quota, overrides: [{when: {plan: pro}, limit: 2}]}]"));
  EXPECT_EQ(passed_of(9, {{"user", "a"}}), 1);
  EXPECT_EQ(passed_of(9, {{"user", "b"}, {"plan", "pro"}}), 2);
  EXPECT_EQ(passed_of(9, {{"user", "c"}, {"plan", "pro"}, {"quota", "3"}}), 3);
  EXPECT_EQ(passed_of(9, {{"user", "d"}, {"quota", "0"}}), 0);
  EXPECT_TRUE(limiter.set_overrides({StoredOverride("r", {{"user", "e"}}, 4)}).ok());
  EXPECT_EQ(passed_of(9, {{"user", "e"}, {"plan", "pro"}, {"quota", "3"}}), 4);
}

TEST_P(Conformance, UnreadableLimitOrAnchorIsInvalidUnlessTheRuleIsAShadow) {
  const std::vector<std::pair<std::string, std::string>> bad = {
      {"quota", "-1"}, {"quota", "many"},       {"quota", "1.5"},     {"quota", "1000000000000001"},
      {"quota", ""},   {"since", "2026-02-30"}, {"since", "20260131"}};
  for (const auto& [name, value] : bad) {
    use({billed(7).limit_from("quota")});
    const Decision invalid = ask({}, {{name, value}});
    EXPECT_EQ(invalid.reason(), Reason::invalid_request) << value;
    EXPECT_EQ(invalid.field(), "attributes." + name);
    EXPECT_EQ(left(), 7);

    use({billed(7).limit_from("quota").shadow()});
    const Decision shadowed = limiter.peek({{name, value}});
    EXPECT_TRUE(shadowed.allowed());
    EXPECT_EQ(shadowed.limits().at(0).limit(), 7);
  }
}

TEST_P(Conformance, SettlementKeepsTheTicketsLimitAndAnchor) {
  use({Rule::token_bucket("r", 6000, 1min).unit("tokens").limit_from("quota")});
  const Attributes small = {{"quota", "60"}};
  std::string ticket = ask({{"tokens", 50}}, small).ticket().detach();
  at(10s);
  EXPECT_EQ(limiter.settle(ticket, {{"tokens", 55}}), TicketStatus::ok);
  EXPECT_EQ(left(0, small), 15);

  use_alone(billed(100).unit("tokens"));
  const Attributes noon = {{"since", "2025-12-05T12:00"}};
  at(12h - 1min);
  ticket = ask({{"tokens", 10}}, noon).ticket().detach();
  at(12h);
  EXPECT_EQ(limiter.settle(ticket, {{"tokens", 40}}), TicketStatus::ok);
  const LimitStatus overrun = limiter.peek(noon).limits().at(0);
  EXPECT_EQ(overrun.used(), 30);
  EXPECT_EQ(overrun.reset_after(), 31 * 24h);
}

TEST_P(Conformance, PrefetchedQuotaEndsWithAnAnchoredMonth) {
  use({billed(100).prefetch(50)});
  const Attributes noon = {{"since", "2025-12-05T12:00"}};
  at(12h - 1ms);
  EXPECT_EQ(passed_of(30, noon), 30);
  at(12h);
  EXPECT_THAT(passed_of(130, noon), testing::AllOf(testing::Le(100), testing::Ge(50)));
}

}  // namespace
}  // namespace sluice::test
