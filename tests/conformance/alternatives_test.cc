// A request that can go one of several ways, as the proxy's calls do among upstreams.
#include <deque>
#include <future>
#include <random>

#include "limiter/server_api.h"
#include "rules/matching.h"
#include "tests/conformance/fixture.h"

namespace sluice::test {
namespace {

struct Chosen {
  std::size_t place = 0;
  Decision decision;
};

/// Offers one request to the values of the attribute `way`, in order.
std::future<Chosen> offer(const Limiter& limiter, const std::vector<Rule>& rules,
                          const std::vector<std::string>& ways, const AcquireOptions& options,
                          const Cost& cost = {}) {
  const detail::ServerApi api(limiter);
  const detail::RuleSet compiled(rules);
  std::vector<detail::Checks> alternatives;
  for (const std::string& way : ways)
    EXPECT_FALSE(
        match_rules(compiled, api.amendments(), {{"way", way}}, cost, alternatives.emplace_back()));
  const auto promise = std::make_shared<std::promise<Chosen>>();
  api.acquire_first(alternatives, options, [promise](std::size_t place, Decision decision) {
    promise->set_value({.place = place, .decision = std::move(decision)});
  });
  return promise->get_future();
}

TEST_P(Conformance, TheFirstAlternativeWithRoomIsChargedAndTheRequestCountsOnce) {
  const std::vector<Rule> rules = {
      Rule::sliding_log("each", 1, 1h).key({"way"}).count(Count::attempts),
      Rule::sliding_log("tries", 9, 1h).count(Count::attempts), Rule::token_bucket("all", 9, 1h)};
  use(rules);
  EXPECT_EQ(offer(limiter, rules, {"a", "b"}, {}).get().place, 0);
  at(1min);
  EXPECT_EQ(offer(limiter, rules, {"a", "b"}, {}).get().place, 1);
  EXPECT_EQ(limiter.peek({{"way", "a"}}).retry_after(), 59min);

  const Chosen denied = offer(limiter, rules, {"b", "a"}, {}).get();
  EXPECT_EQ(denied.decision.reason(), Reason::over_limit);
  EXPECT_EQ(denied.place, 1);
  EXPECT_EQ(left(1, {{"way", "a"}}), 6);
  EXPECT_EQ(left(2, {{"way", "a"}}), 7);
}

// The model is a caller that peeks at each way in turn, and acquires only the first that has room.
TEST_P(Conformance, AlternativesAgreeWithPeekingFirstUnderEveryAlgorithm) {
  for (const Rule& algorithm : each_algorithm(5, 10s)) {
    const std::vector<Rule> rules = {Rule(algorithm).key({"way"}),
                                     Rule::token_bucket("all", 12, 10s),
                                     Rule::sliding_log("shadow", 7, 10s).shadow()};
    timed.clear();
    use(rules);
    ManualClock clock(TimedStore::kStart);
    const Limiter model(Store::memory(MemoryOptions().clock(clock)), rules);
    std::mt19937 random(16);
    for (int i = 0; i < 120; ++i) {
      const std::chrono::milliseconds pause(random() % 900);
      timed.advance(pause);
      clock.advance(pause);
      const Cost cost = 1 + static_cast<std::int64_t>(random() % 3);
      const std::vector<std::string> ways = {"a", "b", "c"};
      const auto open = std::ranges::find_if(
          ways, [&](const std::string& way) { return model.peek({{"way", way}}, cost).allowed(); });
      const Chosen chosen = offer(limiter, rules, ways, unheld(), cost).get();
      ASSERT_EQ(chosen.decision.allowed(), open != ways.end()) << algorithm.name() << i;
      if (open == ways.end()) continue;
      ASSERT_EQ(ways[chosen.place], *open) << algorithm.name() << i;
      const Decision expected = model.acquire({{"way", *open}}, cost, unheld());
      for (std::size_t rule = 0; rule < rules.size(); ++rule)
        ASSERT_EQ(chosen.decision.limits()[rule].used(), expected.limits()[rule].used())
            << algorithm.name() << i;
    }
  }
}

class WaitingForAlternatives : public testing::Test {
 protected:
  void use(std::vector<Rule> given) {
    rules = std::move(given);
    limiter = Limiter(Store::memory(MemoryOptions().clock(clock)), rules);
  }
  std::future<Chosen> wait(const std::stop_token& stop = {}) {
    return offer(limiter, rules, {"a", "b"}, AcquireOptions().max_wait(1min).stop_token(stop));
  }
  static bool is_answered(const std::future<Chosen>& chosen) {
    return chosen.wait_for(0s) == std::future_status::ready;
  }
  std::int64_t used(std::size_t rule, std::string_view way) {
    return limiter.peek({{"way", way}}).limits().at(rule).used();
  }

  ManualClock clock;
  std::vector<Rule> rules;
  Limiter limiter{std::vector<Rule>()};
};

TEST_F(WaitingForAlternatives, TakesWhicheverIsFreedFirst) {
  use({Rule::concurrency("slots", 1).key({"way"}),
       Rule::sliding_log("all", 9, 1h).count(Count::attempts)});
  const Chosen first = wait().get();
  Chosen second = wait().get();
  std::future<Chosen> third = wait();
  clock.advance(5s);
  ASSERT_FALSE(is_answered(third));
  second.decision.ticket().settle();
  clock.advance(1ms);
  ASSERT_TRUE(is_answered(third));
  const Chosen chosen = third.get();
  EXPECT_TRUE(chosen.decision.allowed());
  EXPECT_EQ(chosen.place, 1);
  EXPECT_EQ(used(1, "a"), 3);
  EXPECT_EQ(detail::ServerApi(limiter).state().waiters, 0);
}

TEST_F(WaitingForAlternatives, IsChargedOnceWhenBothAdmitIt) {
  // The queue admits it on each way, and only then makes it wait for its turn.
  use({Rule::fixed_window("each", 1, 10s).key({"way"}),
       Rule::leaky_bucket("queue", 1, 15s).queue(9).key({"way"}),
       Rule::sliding_log("all", 9, 1h).count(Count::attempts)});
  EXPECT_EQ(wait().get().place, 0);
  EXPECT_EQ(wait().get().place, 1);
  std::future<Chosen> third = wait();
  clock.advance(12s);
  EXPECT_EQ(used(0, "a") + used(0, "b"), 2);
  clock.advance(4s);
  ASSERT_TRUE(is_answered(third));
  EXPECT_EQ(used(0, "a") + used(0, "b"), 1);
  EXPECT_EQ(used(2, "a"), 3);
}

TEST_F(WaitingForAlternatives, EndsWhenTheCallerLeavesOrTheTimeIsUp) {
  use({Rule::concurrency("slots", 1).key({"way"})});
  const std::array holders = {wait().get(), wait().get()};
  std::stop_source leaving;
  std::future<Chosen> left = wait(leaving.get_token());
  std::future<Chosen> patient = wait();
  leaving.request_stop();
  ASSERT_TRUE(is_answered(left));
  EXPECT_EQ(left.get().decision.reason(), Reason::cancelled);
  clock.advance(61s);
  ASSERT_TRUE(is_answered(patient));
  EXPECT_EQ(patient.get().decision.reason(), Reason::over_limit);
  EXPECT_EQ(detail::ServerApi(limiter).state().waiters, 0);
}

}  // namespace
}  // namespace sluice::test
