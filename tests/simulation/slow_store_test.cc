#include <gtest/gtest.h>

#include <array>

#include "tests/simulation/world.h"

namespace sluice::simulation {
namespace {

TEST(SlowStore, IdIsRecordedHoweverLongItsShardSearchTook) {
  const std::vector<Rule> rules = {Rule::sliding_log("r", 16, std::chrono::hours(1)).shards(16)};
  int slow_searches = 0;
  for (std::uint32_t seed = 1; seed <= 40; ++seed) {
    const Scenario scenario{.seed = seed, .instances = 2, .nodes = 3, .latency = 4000};
    const auto world = simulated_world(scenario);
    const Limiter first(world->connect(0), rules);
    const Limiter second(world->connect(1), rules);
    Micros took = 0;
    const auto acquire = [&](const Limiter& limiter, const std::string& id) {
      Decision answer;
      limiter.acquire_async({}, {}, AcquireOptions().id(id),
                            [&, began = world->now()](Decision decision) {
                              answer = std::move(decision);
                              took = world->now() - began;
                            });
      world->pass(kSecond);
      return answer;
    };
    for (int i = 0; i < 16; ++i) {
      if (!acquire(first, std::to_string(i)).allowed()) continue;
      slow_searches += took > world->timeout() * 2 / 3 ? 1 : 0;
      EXPECT_TRUE(acquire(second, std::to_string(i)).repeated()) << seed;
    }
  }
  EXPECT_GT(slow_searches, 5);
}

TEST(SlowStore, BlockThatWasOrderedUnderAnotherLimitIsHandedBack) {
  const Scenario scenario{.seed = 1, .latency = 4000};
  const auto world = simulated_world(scenario);
  const Limiter limiter(
      world->connect(0),
      {Rule::fixed_window("r", 1, std::chrono::hours(1)).limit_from("quota").prefetch(50)});
  Amount admitted = 0;
  for (int i = 0; i < 200; ++i) {
    // The limit changes while blocks are on their way.
    limiter.acquire_async(
        {{"quota", std::to_string(1000 + (i / 20))}},
        [&](const Decision& decision) { admitted += decision.allowed() ? 1 : 0; });
    world->pass(kMillisecond / 4);
  }
  world->pass(world->timeout() / 2);
  // This hands back what is held under the last limit.
  limiter.acquire_async({{"quota", "0"}}, [](const Decision&) {});
  world->pass(world->timeout() / 4);
  Amount used = 0;
  limiter.peek_async({{"quota", "1000"}}, {},
                     [&](const Decision& decision) { used = decision.limits().at(0).used(); });
  world->pass(world->timeout() / 4);
  EXPECT_EQ(admitted, 200);
  EXPECT_EQ(used, admitted);
}

TEST(SlowStore, ManyCopiesOfADeniedIdAreAllDenied) {
  const Scenario scenario{.seed = 1, .nodes = 3, .latency = 4000};
  const auto world = simulated_world(scenario);
  const Limiter limiter(world->connect(0), {Rule::sliding_log("r", 1, std::chrono::hours(1))});
  limiter.acquire_async({}, {}, {}, [](const Decision&) {});
  world->pass(kSecond);
  int denied = 0;
  for (int i = 0; i < 100; ++i) {
    limiter.acquire_async({}, {}, AcquireOptions().id("a"), [&](const Decision& decision) {
      denied += decision.reason() == Reason::over_limit && !decision.degraded() ? 1 : 0;
    });
  }
  world->pass(world->timeout());
  EXPECT_EQ(denied, 100);
}

TEST(SlowStore, TurnComesBackSoonAfterThoseBehindItLeaveAnotherInstance) {
  const Scenario scenario{.seed = 1, .instances = 2, .latency = 4000};
  const auto world = simulated_world(scenario);
  const std::vector<Rule> rules = {Rule::leaky_bucket("r", 1, std::chrono::hours(1)).queue(5)};
  const std::array instances = {Limiter(world->connect(0), rules),
                                Limiter(world->connect(1), rules)};
  std::array<std::stop_source, 3> callers;
  for (std::size_t i = 0; i < callers.size(); ++i) {
    instances.at(i % 2).acquire_async(
        {}, {}, AcquireOptions().stop_token(callers.at(i).get_token()), [](const Decision&) {});
    world->pass(kSecond);
  }
  callers[1].request_stop();
  world->pass(60 * kSecond);
  callers[2].request_stop();
  world->pass(1200 * kMillisecond);
  Decision next;
  instances[0].peek_async({}, {}, [&](Decision decision) { next = std::move(decision); });
  world->pass(kSecond);
  EXPECT_TRUE(next.allowed());
  EXPECT_LT(next.wait(), std::chrono::hours(1));
}

}  // namespace
}  // namespace sluice::simulation
