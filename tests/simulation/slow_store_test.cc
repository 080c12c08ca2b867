#include <gtest/gtest.h>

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

}  // namespace
}  // namespace sluice::simulation
