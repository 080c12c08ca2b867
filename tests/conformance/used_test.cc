// The histories hold `used` to the model. These are the cases that they do not draw.
#include "tests/conformance/fixture.h"

namespace sluice::test {
namespace {

std::int64_t used_in(const Decision& decision) { return decision.limits().at(0).used(); }

TEST_P(Conformance, UsedOutlastsALoweredLimitUntilAReset) {
  for (const std::int64_t lowered : {2, 0}) {
    const std::vector<Rule> later = each_algorithm(lowered, 1min);
    for (std::size_t i = 0; i < later.size(); ++i) {
      use_alone(each_algorithm(10, 1min)[i]);
      EXPECT_EQ(used_in(ask({{"requests", 7}})), 7);
      limiter.reload({later[i]});
      EXPECT_EQ(used_in(ask()), 7);
      EXPECT_EQ(used_in(limiter.reset({})), 0);
      EXPECT_EQ(used_in(limiter.peek({})), 0);
    }
  }
}

TEST_P(Conformance, UsedAddsUpTheShardsOfADenial) {
  use({Rule::fixed_window("r", 40, 1min).unit("tokens").shards(4)});
  EXPECT_EQ(limiter.settle(start({{"tokens", 1}}), {{"tokens", 25}}), TicketStatus::ok);
  for (int i = 0; i < 3; ++i) start({{"tokens", 9}});
  EXPECT_EQ(used_in(ask({{"tokens", 2}})), 52);
}

TEST_P(Conformance, UsedIsWhatWasLastSeenWhenAnInstanceAnswersAlone) {
  for (Rule rule : each_algorithm(10, 1min)) {
    use_alone(rule.local_guard(3, 1min));
    EXPECT_EQ(passed_of(3), 3);
    const Decision guarded = ask();
    EXPECT_EQ(guarded.limits().at(0).remaining(), 0);
    EXPECT_EQ(used_in(guarded), 3);
  }

  use_alone(Rule::fixed_window("debt", 10, 1min).unit("tokens").remember_denials());
  EXPECT_EQ(limiter.settle(start({{"tokens", 1}}), {{"tokens", 25}}), TicketStatus::ok);
  for (int i = 0; i < 2; ++i) EXPECT_EQ(used_in(ask({{"tokens", 1}})), 25);

  use_alone(Rule::fixed_window("stocked", 1000, 1min).prefetch(50));
  EXPECT_EQ(passed_of(100), 100);
  // A block on its way counts as used.
  EXPECT_THAT(used_in(ask()), testing::AllOf(testing::Ge(101), testing::Le(151)));
}

TEST_P(Conformance, UsedCountsTheAttemptOfAWaiter) {
  use({Rule::fixed_window("tries", 1, 1min).count(Count::attempts)});
  EXPECT_EQ(passed_of(3), 1);
  EXPECT_EQ(used_in(limiter.acquire({}, {}, AcquireOptions().max_wait(1ms))), 4);
}

}  // namespace
}  // namespace sluice::test
