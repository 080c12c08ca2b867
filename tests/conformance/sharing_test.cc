// `fair` and `adapt`, step by step.
#include "limiter/server_api.h"
#include "tests/conformance/fixture.h"
#include "tests/support/pages.h"

namespace sluice::test {
namespace {

Attributes team(std::string_view name) { return {{"team", name}}; }

Rule fair_bucket(const std::map<std::string, double>& weights = {}) {
  return Rule::token_bucket("r", 100, 1s).fair("team", weights);
}

Rule adapting_bucket() { return Rule::token_bucket("r", 1000, 1s).unit("tokens").adapt(); }

std::int64_t limit_in_force(const Limiter& limiter, const Attributes& attributes = {}) {
  return limiter.peek(attributes).limits().at(0).limit();
}

TEST_P(Conformance, LoneMemberGetsTheWholeLimit) {
  use({fair_bucket()});
  EXPECT_EQ(passed_of(150, team("a")), 100);
  at(10ms);
  EXPECT_EQ(passed_of(5, team("a")), 1);
}

TEST_P(Conformance, FloodLeavesTheHeadroomToALightMember) {
  use({fair_bucket()});
  ASSERT_TRUE(passes({}, team("light")));
  EXPECT_EQ(passed_of(150, team("flood")), 89);
  EXPECT_EQ(passed_of(5, team("light")), 5);
}

TEST_P(Conformance, RequestsWithoutTheAttributeAreOneMember) {
  use({fair_bucket()});
  ASSERT_TRUE(passes({}, team("light")));
  EXPECT_EQ(passed_of(50) + passed_of(50, team("")), 89);
}

TEST_P(Conformance, FloodsShareByWeightWhoeverAsksFirst) {
  use({fair_bucket({{"b", 3}})});
  ASSERT_EQ(passed_of(101, team("a")), 100);
  int a = 0;
  int b = 0;
  for (int step = 1; step <= 200; ++step) {
    at(step * 40ms);
    a += passed_of(4, team("a"));
    b += passed_of(4, team("b"));
  }
  EXPECT_NEAR(a, 200, 10);
  EXPECT_NEAR(b, 600, 20);
}

TEST_P(Conformance, RoomIsSavedUpForALargeRequestUntilItsCallerIsGone) {
  use({fair_bucket()});
  ASSERT_EQ(passed_of(100, team("small")), 100);
  const Decision large = ask(60, team("large"));
  ASSERT_FALSE(large.allowed());
  at(large.retry_after());
  EXPECT_EQ(passed_of(60, team("small")), 0);
  at(large.retry_after() + 100ms);
  EXPECT_EQ(passed_of(60, team("small")), 0);
  EXPECT_TRUE(limiter.peek(team("large"), 60).allowed());
  at(large.retry_after() + 1300ms);
  EXPECT_EQ(passed_of(100, team("small")), 90);
  at(20s);
  EXPECT_EQ(passed_of(101, team("small")), 100);
}

TEST_P(Conformance, MemberMustAskAgainSoonToKeepItsPlace) {
  use({Rule::token_bucket("r", 1000, 24h).fair("team")});
  ASSERT_TRUE(passes(800, team("small")));
  EXPECT_EQ(ask(500, team("large")).retry_after(), 1min);
  at(1min);
  EXPECT_FALSE(passes({}, team("small")));
  at(62s);
  EXPECT_TRUE(passes({}, team("small")));

  use({Rule::concurrency("slots", 1).fair("team")});
  const Decision held = ask({}, team("a"));
  EXPECT_EQ(ask({}, team("b")).retry_after(), 1s);
}

TEST_P(Conformance, NoRoomIsSavedForARequestThatAnotherRuleDenies) {
  const Rule budget = Rule::fixed_window("budget", 70, 1h).key({"team"});
  for (const auto& rules :
       {std::vector{fair_bucket(), budget}, std::vector{budget, fair_bucket()}}) {
    timed.clear();
    use(rules);
    ASSERT_TRUE(passes(20, team("broke")));
    ASSERT_TRUE(passes(50, team("other")));
    ASSERT_FALSE(passes(60, team("broke")));
    EXPECT_EQ(passed_of(20, team("other")), 20);
  }
}

TEST_P(Conformance, HeadroomIsKeptForAMemberThatAsksOnceAMinute) {
  use({Rule::token_bucket("r", 600, 1min).fair("team")});
  for (int second = 0; second < 200; ++second) {
    at(second * 1s);
    if (second % 59 == 0) {
      EXPECT_TRUE(passes(50, team("light"))) << second;
    }
    while (passes(10, team("flood"))) {
    }
  }
}

TEST_P(Conformance, CutTakesTheSavedBurstButLeavesNoDebt) {
  use({Rule::token_bucket("r", 1000, 1min).fair("team").adapt()});
  ASSERT_TRUE(passes({}, team("light")));
  ASSERT_EQ(ask(449, team("flood")).ticket().settle_throttled(), TicketStatus::ok);
  EXPECT_FALSE(passes({}, team("flood")));
  EXPECT_TRUE(passes(50, team("light")));
  at(89s);
  EXPECT_EQ(limiter.peek(team("light"), 0).limits().at(0).used(), 0);
  EXPECT_LE(left(0, team("light")), 500);
  at(200s);
  EXPECT_EQ(left(), 1000);
}

TEST_P(Conformance, UsageShowsAPausedCounterThatHasNothingInUse) {
  use({Rule::concurrency("r", 10).adapt()});
  const std::array tickets = {start(), start()};
  for (const std::string& ticket : tickets) {
    ASSERT_EQ(limiter.settle_throttled(ticket, 1min), TicketStatus::ok);
    const std::vector<KeyUsage> usage = all_usage(limiter, "r");
    ASSERT_EQ(usage.size(), 1);
    EXPECT_EQ(std::tuple(usage[0].limit(), usage[0].remaining(), usage[0].reset_after()),
              std::tuple(7, 0, 1min));
  }
}

TEST_P(Conformance, MemberIsNotChargedWhenAnotherRuleDenies) {
  use({fair_bucket(), Rule::fixed_window("own", 1, 1h).key({"team"})});
  ASSERT_EQ(passed_of(50, team("a")), 1);
  const std::vector<KeyUsage> usage = all_usage(limiter, "r");
  ASSERT_EQ(usage.size(), 2);
  for (const KeyUsage& item : usage) EXPECT_EQ(item.used(), 1);
}

TEST_P(Conformance, UsageShowsEachMembersShareAndSettledCost) {
  use({Rule::token_bucket("r", 1000, 1h).unit("tokens").fair("team", {{"a b:#", 3}})});
  ASSERT_EQ(ask({{"tokens", 500}}, team("a b:#")).ticket().settle({{"tokens", 30}}),
            TicketStatus::ok);
  ASSERT_TRUE(passes({{"tokens", 7}}, team("c")));
  std::map<std::string, std::tuple<double, std::int64_t, std::int64_t>> found;
  for (const KeyUsage& item : all_usage(limiter, "r")) {
    found[std::string(item.attributes().find("team").value_or("all"))] = {
        item.share().value_or(-1), item.limit(), item.used()};
  }
  const decltype(found) expected = {
      {"all", {-1, 1000, 37}}, {"a b:#", {0.75, 750, 30}}, {"c", {0.25, 250, 7}}};
  EXPECT_EQ(found, expected);
}

TEST_P(Conformance, FreedSlotGoesToTheMemberThatHasNone) {
  use({Rule::concurrency("r", 4).fair("team")});
  std::vector<Decision> held(4);
  for (Decision& one : held) one = ask({}, team("batch"));
  at(100ms);
  ASSERT_FALSE(passes({}, team("chat")));
  ASSERT_EQ(held[0].ticket().settle(), TicketStatus::ok);
  EXPECT_FALSE(passes({}, team("batch")));
  EXPECT_TRUE(passes({}, team("chat")));
}

TEST_P(Conformance, NewcomerDoesNotPassAWaiterOfItsOwnMember) {
  use({fair_bucket()});
  ASSERT_TRUE(passes(100, team("a")));
  const auto answer = std::make_shared<std::atomic<int>>(-1);
  limiter.acquire_async(
      team("a"), 50, AcquireOptions().max_wait(10s),
      [answer](const Decision& decision) { *answer = decision.allowed() ? 1 : 0; });
  ASSERT_TRUE(eventually([&] { return detail::ServerApi(limiter).state().waiters == 1; }));
  at(100ms);
  const Decision newcomer = ask({}, team("a"));
  EXPECT_EQ(newcomer.reason(), Reason::over_limit);
  EXPECT_EQ(newcomer.retry_after(), 400ms);
  at(600ms);
  ASSERT_TRUE(eventually([&] { return *answer >= 0; }));
  EXPECT_EQ(*answer, 1);
}

TEST_P(Conformance, MembersBeyondTheCapLeaveNothingBehind) {
  use({Rule::token_bucket("r", 1'000'000, 1h).fair("team")});
  const auto admitted = std::make_shared<std::atomic<int>>(0);
  for (int i = 0; i < 10'050; ++i) {
    limiter.acquire_async(team(std::to_string(i)), [admitted](const Decision& decision) {
      *admitted += decision.allowed() ? 1 : 0;
    });
    if (i % 1000 == 0) std::ignore = limiter.peek({});
  }
  ASSERT_TRUE(eventually([&] { return *admitted == 10'050; }));
  EXPECT_EQ(all_usage(limiter, "r").size(), 10'001);
}

TEST_P(Conformance, PushbackCutsTheLimitOnceForEachEpisode) {
  use({adapting_bucket()});
  const std::array early = {start({{"tokens", 10}}), start({{"tokens", 10}})};
  at(1s);
  ASSERT_EQ(limiter.settle_throttled(early[0]), TicketStatus::ok);
  EXPECT_EQ(limit_in_force(limiter), 700);
  at(2s);
  const std::int64_t risen = limit_in_force(limiter);
  ASSERT_EQ(limiter.settle_throttled(early[1]), TicketStatus::ok);
  EXPECT_EQ(limit_in_force(limiter), risen);

  // Another instance has the same limit, and a call that began after the cut starts an episode.
  use({adapting_bucket()});
  const std::string later = start({{"tokens", 10}});
  ASSERT_EQ(limiter.settle_throttled(later), TicketStatus::ok);
  EXPECT_EQ(limit_in_force(limiter), risen * 7 / 10);
  at(3s);
  const std::int64_t before = limit_in_force(limiter);
  EXPECT_EQ(limiter.settle_throttled(later, 1min), TicketStatus::already_settled);
  EXPECT_EQ(limit_in_force(limiter), before);
  EXPECT_TRUE(passes({{"tokens", 1}}));
}

TEST_P(Conformance, LimitRisesToTheRulesOwnAndNoFurther) {
  use({adapting_bucket()});
  ASSERT_EQ(limiter.settle_throttled(start()), TicketStatus::ok);
  std::int64_t last = 0;
  for (int second = 0; second < 20; ++second) {
    at(second * 1s);
    EXPECT_THAT(limit_in_force(limiter), testing::AllOf(testing::Ge(last), testing::Lt(1000)));
    last = limit_in_force(limiter);
  }
  for (const auto later : {20s, 60s, 3600s}) {
    at(later);
    EXPECT_EQ(limit_in_force(limiter), 1000);
  }
}

TEST_P(Conformance, LimitStopsAtItsFloor) {
  for (const auto& [rule, floor] :
       {std::pair(adapting_bucket(), 10), std::pair(adapting_bucket().adapt(300), 300)}) {
    use_alone(rule);
    for (int step = 1; step <= 30; ++step) {
      at(step * 600ms);
      ASSERT_EQ(limiter.settle_throttled(start()), TicketStatus::ok);
    }
    EXPECT_EQ(limit_in_force(limiter), floor);
  }
}

TEST_P(Conformance, RetryTimePausesTheCounterUpToACap) {
  for (const Rule& rule : {adapting_bucket(), Rule::concurrency("slots", 10).adapt()}) {
    use_alone(rule);
    ASSERT_EQ(limiter.settle_throttled(start(), 30s), TicketStatus::ok);
    at(30s - 1us);
    const Decision denied = ask();
    EXPECT_EQ(denied.reason(), Reason::over_limit);
    EXPECT_EQ(denied.retry_after(), 1us);
    EXPECT_EQ(denied.limits().at(0).remaining(), 0);
    at(30s);
    EXPECT_EQ(limit_in_force(limiter) * 10, 7 * (rule.name() == "r" ? 1000 : 10));
    ASSERT_EQ(limiter.settle_throttled(start(), std::chrono::milliseconds::max()),
              TicketStatus::ok);
    EXPECT_EQ(ask().retry_after(), 5min);
  }
}

TEST_P(Conformance, ThrottledCallIsRefundedOnlyWhereThatLetsNoCallOutSooner) {
  use({adapting_bucket(), Rule::fixed_window("budget", 5000, 1h).unit("tokens"),
       Rule::fixed_window("calls", 10, 1h), Rule::concurrency("slots", 5)});
  Decision call = ask({{"tokens", 600}});
  ASSERT_EQ(call.ticket().settle_throttled(), TicketStatus::ok);
  const Decision after = limiter.peek({});
  std::vector<std::int64_t> used;
  for (const LimitStatus& limit : after.limits()) used.push_back(limit.used());
  EXPECT_THAT(used, testing::ElementsAre(600, 0, 1, 0));
}

TEST_P(Conformance, RequestLargerThanALoweredLimitPassesWhenNothingIsInUse) {
  use({adapting_bucket()});
  ASSERT_EQ(limiter.settle_throttled(start({{"tokens", 70}})), TicketStatus::ok);
  EXPECT_EQ(ask({{"tokens", 900}}).retry_after(), 100ms);
  EXPECT_EQ(ask({{"tokens", 1001}}).reason(), Reason::exceeds_capacity);
  at(100ms);
  EXPECT_TRUE(passes({{"tokens", 900}}));
  EXPECT_FALSE(passes({{"tokens", 1}}));
}

TEST_P(Conformance, EachKeyAdaptsAloneAndAResetEndsIt) {
  use({adapting_bucket().key({"model"})});
  const Attributes busy = {{"model", "busy"}};
  ASSERT_EQ(ask({}, busy).ticket().settle_throttled(1min), TicketStatus::ok);
  EXPECT_FALSE(passes({}, busy));
  EXPECT_EQ(limit_in_force(limiter, {{"model", "other"}}), 1000);
  std::ignore = limiter.reset(busy);
  EXPECT_TRUE(passes({}, busy));
  EXPECT_EQ(limit_in_force(limiter, busy), 1000);
}

TEST_P(Conformance, RepeatedIdShowsTheLimitThatWasInForce) {
  use({adapting_bucket().fair("team")});
  ASSERT_EQ(limiter.settle_throttled(start()), TicketStatus::ok);
  const AcquireOptions once = AcquireOptions().id("one");
  const Decision first = limiter.acquire(team("a"), {{"tokens", 5}}, once);
  at(10s);
  const Decision repeat = limiter.acquire(team("a"), {{"tokens", 5}}, once);
  ASSERT_TRUE(repeat.repeated());
  EXPECT_EQ(repeat.limits().at(0).limit(), 700);
  EXPECT_EQ(repeat.limits().at(0).remaining(), first.limits().at(0).remaining());
}

TEST_P(Conformance, CounterAndTicketsSurviveAddingOrRemovingTheOptions) {
  const Rule plain = Rule::token_bucket("r", 1000, 1h).unit("tokens");
  const Rule shared = Rule(plain).fair("team").adapt();
  for (const auto& [before, after] : {std::pair(plain, shared), std::pair(shared, plain)}) {
    use_alone(before);
    const std::string ticket = start({{"tokens", 400}});
    limiter.reload({after});
    EXPECT_EQ(left(), 600);
    EXPECT_EQ(limiter.settle(ticket, {{"tokens", 100}}), TicketStatus::ok);
    EXPECT_EQ(left(), 900);
  }
}

}  // namespace
}  // namespace sluice::test
