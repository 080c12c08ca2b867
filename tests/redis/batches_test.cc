// Like requests for different keys travel as one run, which the script decides by its own path.
#include <fmt/format.h>

#include <random>

#include "tests/redis/helpers.h"

namespace sluice::test {
namespace {

class RedisRun : public testing::TestWithParam<StoreKind> {
 protected:
  static std::string summary(const Decision& decision) {
    const LimitStatus& limit = decision.limits().at(0);
    return fmt::format("{} {} {} {} {}", to_string(decision.reason()), limit.remaining(),
                       decision.retry_after().count(), limit.reset_after().count(),
                       decision.wait().count());
  }

  TimedStore timed{GetParam()};
};

INSTANTIATE_TEST_SUITE_P(Engines, RedisRun, testing::Values(StoreKind::redis, StoreKind::module));

TEST_P(RedisRun, AnswersAsOneRequestAtATimeWould) {
  std::mt19937 random(3);
  TimedStore plain(StoreKind::memory);
  for (Rule& rule : each_algorithm(7, 1s)) {
    const Limiter batched(timed.store(), {rule.key({"user"})});
    const Limiter one_by_one(plain.store(), {rule});
    for (int round = 0; round < 60; ++round) {
      const std::chrono::microseconds pause(random() % 200'000);
      timed.advance(pause);
      plain.advance(pause);
      const Cost cost = std::array{1, 1, 2, 3, 7, 0, 8}.at(random() % 7);
      std::vector<Attributes> requests(12);
      for (Attributes& request : requests) request = user(std::to_string(random() % 16));
      const std::vector<Decision> decisions = all_at_once(batched, requests, unheld(), cost);
      for (std::size_t i = 0; i < requests.size(); ++i) {
        ASSERT_EQ(summary(decisions[i]), summary(one_by_one.acquire(requests[i], cost, unheld())))
            << rule.name() << ", round " << round;
      }
    }
  }
}

TEST_P(RedisRun, GoesOnPastForeignKeys) {
  const Limiter limiter(timed.store(), {steady_rule(9).key({"user"})});
  const std::vector<Attributes> requests = {user("bad1"), user("a"),    user("bad2"), user("bad3"),
                                            user("b"),    user("bad4"), user("a"),    user("c")};
  std::ignore = all_at_once(limiter, requests);
  for (const std::string& key : timed.redis().list({"KEYS", "*:bad?"}))
    timed.redis().call({"SET", key, "x"});
  std::string outcomes;
  for (const Decision& decision : all_at_once(limiter, requests))
    outcomes += decision.allowed() ? std::to_string(decision.limits().at(0).remaining()) : "-";
  EXPECT_EQ(outcomes, "-6--7-57");
}

}  // namespace
}  // namespace sluice::test
