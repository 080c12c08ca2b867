#include <fmt/format.h>
#include <gtest/gtest.h>

#include "tests/simulation/dice.h"
#include "tests/simulation/world.h"
#include "tests/support/sharing_targets.h"

namespace sluice::simulation {
namespace {

/// Two instances, each half a millisecond from the store.
class TwoInstances {
 public:
  TwoInstances(const test::Trial& trial, std::uint32_t seed)
      : scenario_{.seed = seed, .instances = 2, .latency = 500} {
    const std::vector stores = {world_->connect(0), world_->connect(1)};
    world_->begin();
    run_ = std::make_unique<test::TeamsAtWork>(
        trial, stores, *world_->agenda, [this] { return world_->now(); }, seed);
    world_->pass(trial.length + (40 * kSecond));
  }

  [[nodiscard]] const test::TeamsAtWork& run() const { return *run_; }

 private:
  Scenario scenario_;
  std::unique_ptr<World> world_ = simulated_world(scenario_);
  std::unique_ptr<test::TeamsAtWork> run_;
};

class SharingTargets : public testing::TestWithParam<std::size_t> {};

TEST_P(SharingTargets, AreMet) {
  const test::SharingTarget target = test::sharing_targets().at(GetParam());
  const auto seed =
      static_cast<std::uint32_t>(GetParam()) + number_from_environment("SLUICE_SEED", 1);
  for (const test::Measured& one : target.measure(TwoInstances(target.trial, seed).run())) {
    const std::string line = fmt::format("{}: {} {:.2f}", target.name, one.what, one.value);
    std::cout << line << '\n';
    EXPECT_TRUE(one.value >= one.least && one.value <= one.most) << line;
  }
}

INSTANTIATE_TEST_SUITE_P(Simulated, SharingTargets,
                         testing::Range<std::size_t>(0, test::sharing_targets().size()));

constexpr const char* kFairBucket =
    "{name: r, algorithm: token_bucket, unit: tokens, limit: 1000, window: 1s, fair: team}";
constexpr const char* kFairSlots = "{name: r, algorithm: concurrency, limit: 20, fair: team}";

TEST(SimulatedSharing, TeamThatLeavesHoldsNothingBack) {
  const test::Team stays{.name = "stays",
                         .cost = 1,
                         .callers = 40,
                         .max_wait = 30 * kSecond,
                         .work = 400 * kMillisecond};
  test::Team leaves = stays;
  leaves.name = "leaves";
  leaves.max_wait = 0;
  leaves.until = 10 * kSecond;
  const TwoInstances slots({kFairSlots, {stays, leaves}, 30 * kSecond}, 1);
  EXPECT_GT(slots.run().figures("stays", 17 * kSecond, 27 * kSecond).slot_seconds, 190);

  const TwoInstances bucket({kFairBucket,
                             {{.name = "stays", .cost = 10, .callers = 8, .max_wait = 30 * kSecond},
                              {.name = "leaves", .cost = 900, .callers = 1, .until = 10 * kSecond}},
                             20 * kSecond},
                            1);
  EXPECT_GT(bucket.run().figures("stays", 13 * kSecond, 18 * kSecond).cost, 4900);
}

TEST(SimulatedSharing, IdlenessEarnsNoLaterFeast) {
  const test::Team early{.name = "early", .cost = 10, .callers = 8, .max_wait = 30 * kSecond};
  test::Team late = early;
  late.name = "late";
  late.from = 20 * kSecond;
  const TwoInstances both({kFairBucket, {early, late}, 25 * kSecond}, 1);
  EXPECT_NEAR(both.run().figures("early", 20 * kSecond, 25 * kSecond).cost, 2500, 150);
}

TEST(SimulatedSharing, MoreTeamsThanAreRememberedGetEqualShares) {
  for (const Micros max_wait : {Micros{0}, 30 * kSecond}) {
    test::Trial trial{.rule = kFairBucket, .length = 35 * kSecond};
    for (int i = 0; i < 40; ++i) {
      trial.teams.push_back({.name = std::to_string(i),
                             .cost = 5 + (5 * (i % 4)),
                             .callers = 1 + (i % 3),
                             .max_wait = max_wait});
    }
    const TwoInstances crowd(trial, 1);
    EXPECT_GT(crowd.run().figures("", 5 * kSecond, trial.length).cost, 28'500) << max_wait;
    for (const test::Team& team : trial.teams)
      EXPECT_NEAR(crowd.run().figures(team.name, 5 * kSecond, trial.length).cost, 750, 75)
          << team.name << " " << max_wait;
  }
}

TEST(SimulatedSharing, WhatOneTeamLeavesIsDividedByWeight) {
  const test::Trial trial{
      "{name: r, algorithm: token_bucket, unit: tokens, limit: 1000, window: 1s, fair: {by: team, "
      "weights: {a: 2, idle: 50}}}",
      {{.name = "a", .cost = 10, .callers = 4, .max_wait = 30 * kSecond},
       {.name = "b", .cost = 10, .callers = 30, .max_wait = 30 * kSecond},
       {.name = "idle", .cost = 10, .every = 100 * kMillisecond}},
      35 * kSecond};
  const TwoInstances three(trial, 1);
  const auto cost = [&](const char* team) {
    return three.run().figures(team, 5 * kSecond, trial.length).cost;
  };
  EXPECT_NEAR(cost("a") / cost("b"), 2, 0.1);
  EXPECT_NEAR(cost(""), 30'000, 300);
}

}  // namespace
}  // namespace sluice::simulation
