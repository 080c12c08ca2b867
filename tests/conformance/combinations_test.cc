// Features that are simple alone, used together.
#include <deque>

#include "tests/conformance/fixture.h"

namespace sluice::test {
namespace {

std::vector<Rule> budget_with(const std::string& overrides) {
  return parse_rules(
      "rules: [{name: r, key: user, algorithm: token_bucket, unit: tokens, limit: 10, window: 1h, "
      "overrides: [" +
      overrides + "]}]");
}

TEST_P(Conformance, TicketFollowsItsOverrideThroughAReload) {
  const std::string own = "{when: {plan: pro}, limit: 100}";
  const std::string larger = "{when: {plan: vip}, limit: 1000000000}";
  const Attributes caller = {{"user", "a"}, {"plan", "pro"}};
  const std::vector<std::pair<std::string, std::string>> edits = {
      {own, larger + "," + own},
      {larger + "," + own, own + "," + larger},
      {own, larger + ",{when: {plan: [pro, team]}, limit: 100}"}};
  for (const auto& [before, after] : edits) {
    timed.clear();
    use(budget_with(before));
    Decision decision = ask({{"tokens", 90}}, caller);
    limiter.reload(budget_with(after));
    at(1s);
    EXPECT_EQ(decision.ticket().settle({{"tokens", 100}}), TicketStatus::ok);
    EXPECT_EQ(left(0, caller), 0) << after;
  }
}

TEST_P(Conformance, TicketIsNotGivenAnOverrideThatItsRequestDidNotMatch) {
  const std::string trial = "{when: {plan: trial}, limit: 1}";
  const std::string other = "{when: {user: b}, limit: 50}";
  const std::string another = "{when: {user: c}, limit: 50}";
  const Attributes caller = {{"user", "a"}, {"plan", "pro"}};
  const std::vector<std::vector<std::string>> edits = {
      {trial, other + "," + trial},
      {trial + "," + other, trial},
      {trial, trial + "," + other, another + "," + trial}};
  for (const std::vector<std::string>& editions : edits) {
    timed.clear();
    at(0s);
    use(budget_with(editions.front()));
    Decision decision = ask({{"tokens", 9}}, caller);
    for (const std::string& edition : editions) limiter.reload(budget_with(edition));
    at(30min);
    EXPECT_EQ(decision.ticket().settle({{"tokens", 10}}), TicketStatus::ok);
    EXPECT_EQ(left(0, caller), 5) << editions.back();
  }
}

TEST_P(Conformance, CostAboveAGuardNeverFitsWhateverTheShards) {
  for (const std::int64_t shards : {1, 4}) {
    use({Rule::fixed_window("r", 1000, 1h).shards(shards).local_guard(5, 1s)});
    EXPECT_EQ(ask(6).reason(), Reason::exceeds_capacity) << shards;
  }
}

TEST_P(Conformance, PrefetchIsForAllShardsTogether) {
  const Rule plain = Rule::fixed_window("r", 100'000, 1h).shards(4);
  for (const std::int64_t shards : {4, 16}) {
    timed.clear();
    use({Rule(plain).shards(shards).prefetch(10)});
    ASSERT_EQ(passed_of(500), 500);
    // A cost that fits no shard makes the peek ask them all.
    const std::int64_t held = 99'500 - limiter.peek({}, 100'000).limits()[0].remaining();
    EXPECT_THAT(held, testing::AllOf(testing::Ge(0), testing::Le(10))) << shards;
  }
}

TEST_P(Conformance, RepeatedIdOnShardsGetsTheFirstAnswer) {
  use({Rule::fixed_window("r", 100, 1h).shards(4)});
  for (int i = 0; i < 100; ++i) {
    const AcquireOptions options = AcquireOptions().id(std::to_string(i));
    const Decision first = limiter.acquire({}, {}, options);
    const Decision repeat = limiter.acquire({}, {}, options);
    ASSERT_TRUE(first.allowed() && repeat.repeated());
    ASSERT_EQ(repeat.limits().at(0).limit(), 100);
    ASSERT_EQ(repeat.limits().at(0).remaining(), first.limits().at(0).remaining());
  }
  EXPECT_FALSE(passes());
}

TEST_P(Conformance, QueueEmptiesWhenItsCallersHangUpInAnyOrder) {
  for (const std::size_t stride : {1U, 299U, 7U}) {
    timed.clear();
    use({Rule::leaky_bucket("r", 1, 1s).queue(1000)});
    ASSERT_TRUE(passes());
    std::deque<std::stop_source> callers(300);
    const auto answered = std::make_shared<std::atomic<int>>(0);
    for (const std::stop_source& caller : callers) {
      limiter.acquire_async({}, {}, AcquireOptions().stop_token(caller.get_token()),
                            [answered](const Decision&) { ++*answered; });
    }
    ASSERT_EQ(limiter.peek({}).wait(), 301s);
    for (std::size_t i = 0; i < callers.size(); ++i)
      callers[i * stride % callers.size()].request_stop();
    EXPECT_EQ(*answered, 300);
    EXPECT_TRUE(eventually([&] {
      timed.advance(1us);
      return limiter.peek({}).wait() <= 1s;
    })) << stride;
  }
}

}  // namespace
}  // namespace sluice::test
