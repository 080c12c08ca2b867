// The real limiter, as several instances, under rules, calls and faults that one seed draws.
// SLUICE_SEED and SLUICE_SEEDS choose the first seed and how many to run.
#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>

#include "tests/simulation/dice.h"
#include "tests/simulation/promises.h"

namespace sluice::simulation {
namespace {

/// While one lives, a crash prints the seed before it takes its usual course.
class CrashNote {
 public:
  explicit CrashNote(std::uint32_t seed) {
    text() = "crashed on seed " + std::to_string(seed) + "\n";
    struct sigaction action = {};
    action.sa_handler = [](int number) {
      std::ignore = write(STDERR_FILENO, text().data(), text().size());
      sigaction(number, &earlier(number), nullptr);
    };
    for (const int number : {SIGSEGV, SIGABRT}) sigaction(number, &action, &earlier(number));
  }
  ~CrashNote() {
    for (const int number : {SIGSEGV, SIGABRT}) sigaction(number, &earlier(number), nullptr);
  }

 private:
  static std::string& text() {
    static std::string line;
    return line;
  }
  static struct sigaction& earlier(int number) {
    static std::array<struct sigaction, 2> actions;
    return actions.at(number == SIGSEGV ? 0 : 1);
  }
};

std::string transcript(const History& history) {
  std::string text;
  for (const Call& call : history.calls) text += history.describe(call) + '\n';
  return text;
}

/// What went wrong, if anything. Even an exception or a crash names the seed.
std::optional<std::string> find_fault(const Scenario& scenario, World& world) {
  const CrashNote note(scenario.seed);
  try {
    return find_broken_promise(play(scenario, world));
  } catch (const std::exception& error) {
    return "threw on seed " + std::to_string(scenario.seed) + ": " + error.what();
  }
}

TEST(Simulation, KeepsItsPromises) {
  const std::uint32_t first = number_from_environment("SLUICE_SEED", 1);
  const std::uint32_t count = number_from_environment("SLUICE_SEEDS", SLUICE_SIMULATED_SEEDS);
  int failures = 0;
  for (std::uint32_t seed = first; seed != first + count && failures < 3; ++seed) {
    const Scenario scenario = draw_scenario(seed, 3 * kSecond);
    if (const auto fault = find_fault(scenario, *simulated_world(scenario))) {
      ADD_FAILURE() << *fault;
      ++failures;
    }
  }
}

TEST(Simulation, SeedRepeatsItsRun) {
  for (std::uint32_t seed = 1; seed <= 10; ++seed) {
    const Scenario scenario = draw_scenario(seed, 3 * kSecond);
    const std::string first = transcript(play(scenario, *simulated_world(scenario)));
    EXPECT_EQ(transcript(play(scenario, *simulated_world(scenario))), first) << seed;
  }
}

void play_on_real_servers(std::uint32_t first_seed, const std::string& url,
                          const std::vector<test::RedisServer*>& nodes) {
  const std::uint32_t first = number_from_environment("SLUICE_SEED", first_seed);
  const std::uint32_t count = number_from_environment("SLUICE_SEEDS", 12);
  for (std::uint32_t seed = first; seed != first + count; ++seed) {
    Scenario scenario = draw_scenario(seed, 300 * kMillisecond);
    scenario.nodes = nodes.size();
    // The count of instances is learnt slowly, and a month may end at any time.
    scenario.local_share = std::max<Amount>(10, scenario.local_share);
    for (RulePlan& rule : scenario.rules) rule.monthly = false;
    if (const auto fault = find_fault(scenario, *real_world(scenario, url, nodes)))
      ADD_FAILURE() << *fault;
  }
}

TEST(Simulation, KeepsItsPromisesOnRedis) {
  test::RedisServer redis;
  play_on_real_servers(100, redis.url(), {&redis});
}

TEST(Simulation, KeepsItsPromisesOnTheRedisModule) {
  test::RedisServer redis({"--loadmodule", SLUICE_MODULE});
  play_on_real_servers(200, redis.url(), {&redis});
}

TEST(Simulation, KeepsItsPromisesOnACluster) {
  test::RedisCluster cluster;
  play_on_real_servers(300, cluster.url(), {&cluster.node(0), &cluster.node(1), &cluster.node(2)});
}

}  // namespace
}  // namespace sluice::simulation
