// What `fair` and `adapt` need of Redis: their keys, an older module, a Cluster and outages.

#include <gmock/gmock.h>

#include "tests/redis/helpers.h"
#include "tests/support/fault_proxy.h"
#include "tests/support/pages.h"

namespace sluice::test {
namespace {

Rule shared_bucket() { return Rule::token_bucket("r", 100, 24h).fair("user").adapt(); }

std::ptrdiff_t admitted_of(const Limiter& limiter, std::size_t count, const std::string& name) {
  return std::ranges::count_if(all_at_once(limiter, std::vector(count, user(name))),
                               &Decision::allowed);
}

/// For a limiter whose first rule is an unused shared_bucket.
void expect_sharing(const Limiter& limiter) {
  Decision light = limiter.acquire(user("light"));
  EXPECT_EQ(admitted_of(limiter, 200, "flood"), 89);
  EXPECT_EQ(admitted_of(limiter, 5, "light"), 5);
  EXPECT_EQ(light.ticket().settle_throttled(1min), TicketStatus::ok);
  const Decision after = limiter.acquire(user("light"));
  EXPECT_FALSE(after.allowed());
  EXPECT_EQ(after.limits().at(0).limit(), 70);
}

TEST(RedisSharing, KeysExpireAndForeignValuesAreLeftAlone) {
  for (const StoreKind kind : {StoreKind::redis, StoreKind::module}) {
    TimedStore timed(kind);
    RedisServer& redis = timed.redis();
    const Limiter limiter(timed.store(), {Rule::token_bucket("r", 10, 1s).fair("user").adapt()});
    ASSERT_EQ(limiter.acquire(user("a#b")).ticket().settle_throttled(), TicketStatus::ok);
    std::vector<std::string> keys = redis.keys();
    std::erase_if(keys, [](const std::string& key) { return key.find("}#") != std::string::npos; });
    std::ranges::sort(keys);
    const std::string counter = keys.at(0);
    ASSERT_THAT(keys, testing::ElementsAre(counter, counter + "#adapt", counter + "#fair",
                                           counter + "#member:a%23b"));

    const std::array lifetimes = {90s, 10s, 10s};
    for (std::size_t part = 0; part < lifetimes.size(); ++part) {
      const std::string& key = keys.at(part + 1);
      EXPECT_EQ(std::stoll(redis.call({"PEXPIRETIME", key})) - TimedStore::kExpiryShiftMs,
                (TimedStore::kStart + lifetimes.at(part)).time_since_epoch() / 1ms);
      const std::string value = redis.call({"GET", key});
      redis.call({"SET", key, "something else"});
      EXPECT_THAT(limiter.acquire(user("a#b")).message(), testing::HasSubstr("unknown format"));
      EXPECT_EQ(redis.call({"GET", key}), "something else");
      redis.call({"SET", key, value});
    }
  }
}

TEST(RedisSharing, WarnsOnceIfNoRequestHasTheAttribute) {
  const RedisServer redis;
  Log log;
  const Limiter limiter(Store::redis(redis.url(), log.options(10s)),
                        {shared_bucket(), Rule::token_bucket("typo", 100, 24h).fair("uesr")});
  std::ignore = limiter.acquire(user("a"));
  std::ignore = all_at_once(limiter, std::vector<Attributes>(300));
  EXPECT_EQ(log.count("nothing is shared"), 1);
  EXPECT_EQ(log.count("uesr"), 1);
}

TEST(RedisSharing, ScriptAndModuleShareOneCounter) {
  TimedStore timed(StoreKind::module);
  const Limiter module(timed.store(), {shared_bucket()});
  const Limiter script(timed.script_store(), {shared_bucket()});
  const std::string ticket = module.acquire(user("light")).ticket().detach();
  EXPECT_EQ(admitted_of(script, 50, "flood") + admitted_of(module, 50, "flood"), 89);
  EXPECT_EQ(script.settle_throttled(ticket), TicketStatus::ok);
  EXPECT_EQ(module.peek({}).limits().at(0).limit(), 70);
}

TEST(RedisSharing, UsesTheScriptIfTheModuleIsOlder) {
  RedisServer redis({"--loadmodule", SLUICE_MODULE});
  const FaultProxy proxy(redis.port(), [](Arguments& command) {
    if (command[0] == "sluice.batch" && command[1] == "2") command[1] = "9";
  });
  Log log;
  expect_sharing(Limiter(Store::redis(proxy.url(), log.options(10s)), {shared_bucket()}));
  EXPECT_EQ(log.count("too old"), 1);
}

TEST(RedisSharing, WorksAcrossTheSlotsOfACluster) {
  RedisCluster cluster(0, {"--loadmodule", SLUICE_MODULE});
  for (const bool use_module : {true, false}) {
    RedisOptions options = patient().key_prefix(use_module ? "module:" : "script:");
    detail::edit(detail::Access::impl(options)).use_module = use_module;
    const Limiter limiter(Store::redis(cluster.url(), options),
                          {shared_bucket(), steady_rule(1000, "own").key({"user"})});
    expect_sharing(limiter);
    EXPECT_EQ(all_usage(limiter, "r").size(), 3);
    EXPECT_EQ(exact_left(limiter, user("flood"), 1), 1000 - 89);
  }
}

class SharingInAnOutage : public testing::Test {
 protected:
  /// A full Redis refuses every call, and keeps its data.
  void set_down(bool down) {
    redis.call({"CONFIG", "SET", "maxmemory", down ? "1" : "0"});
    ASSERT_TRUE(eventually([&] { return limiter.peek({}).degraded() == down; }));
  }
  int passed_of(int count, const std::string& name) {
    int passed = 0;
    while (count-- > 0) passed += limiter.acquire(user(name)).allowed() ? 1 : 0;
    return passed;
  }

  RedisServer redis;
  Limiter limiter{Store::redis(redis.url(), patient()), {shared_bucket()}};
};

TEST_F(SharingInAnOutage, StaysFairAndIsRecorded) {
  set_down(true);
  ASSERT_EQ(passed_of(1, "light"), 1);
  EXPECT_EQ(passed_of(200, "flood"), 89);
  EXPECT_EQ(passed_of(5, "light"), 5);
  set_down(false);
  EXPECT_TRUE(eventually([&] { return limiter.peek({}).limits().at(0).used() == 95; }));
}

TEST_F(SharingInAnOutage, KeepsTheLimitThatWasSeen) {
  ASSERT_EQ(limiter.acquire(user("a")).ticket().settle_throttled(), TicketStatus::ok);
  const std::int64_t seen = limiter.peek({}).limits().at(0).limit();
  set_down(true);
  EXPECT_THAT(limiter.peek({}).limits().at(0).limit(),
              testing::AllOf(testing::Ge(seen), testing::Lt(100)));
  // A tenth of the burst is in force.
  EXPECT_EQ(passed_of(200, "a"), 9);
}

TEST_F(SharingInAnOutage, KeepsThePauseThatWasSeen) {
  ASSERT_EQ(limiter.acquire(user("a")).ticket().settle_throttled(2min), TicketStatus::ok);
  ASSERT_EQ(passed_of(1, "a"), 0);
  set_down(true);
  const Decision decision = limiter.acquire(user("a"));
  EXPECT_TRUE(decision.degraded());
  EXPECT_THAT(decision.retry_after(), testing::AllOf(testing::Gt(1min), testing::Le(121s)));
}

TEST_F(SharingInAnOutage, PushbackHoldsHereAndIsNotCarriedBack) {
  Decision before = limiter.acquire(user("a"));
  set_down(true);
  Decision during = limiter.acquire(user("a"));
  EXPECT_EQ(before.ticket().settle_throttled(2min), TicketStatus::queued);
  std::ignore = during.ticket().settle_throttled(2min);
  EXPECT_EQ(passed_of(1, "a"), 0);
  set_down(false);
  EXPECT_TRUE(eventually([&] { return limiter.peek({}).limits().at(0).used() == 2; }));
  EXPECT_EQ(passed_of(1, "a"), 1);
  EXPECT_EQ(limiter.peek({}).limits().at(0).limit(), 100);
}

}  // namespace
}  // namespace sluice::test
