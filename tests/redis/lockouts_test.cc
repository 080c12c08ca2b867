// What lockouts need of Redis: their key, batches, an older module, a Cluster and outages.
#include <gmock/gmock.h>

#include "tests/redis/helpers.h"
#include "tests/support/fault_proxy.h"

namespace sluice::test {
namespace {

Rule locking(Rule rule) {
  return rule.key({"user"}).count(Count::failures).clear_on_success().block({10min, 1h});
}

Rule locking_log(std::int64_t limit) { return locking(Rule::sliding_log("login", limit, 24h)); }

std::ptrdiff_t count_of(Reason reason, const std::vector<Decision>& decisions) {
  return std::ranges::count(decisions, reason, &Decision::reason);
}

/// For rules that lock each user out after 3 failures. All the users' calls go at once.
void expect_lockouts(const Limiter& limiter, const std::vector<std::string>& names) {
  std::vector<Attributes> guesses;
  for (int i = 0; i < 6; ++i) std::ranges::transform(names, std::back_inserter(guesses), user);
  std::vector<Decision> decisions = all_at_once(limiter, guesses);
  EXPECT_EQ(count_of(Reason::ok, decisions), 3 * std::ssize(names));
  EXPECT_EQ(count_of(Reason::blocked, decisions), 3 * std::ssize(names));
  EXPECT_TRUE(std::ranges::none_of(decisions, &Decision::degraded));

  std::vector<std::string> tickets;
  for (Decision& decision : decisions) {
    if (decision.allowed()) tickets.push_back(decision.ticket().detach());
  }
  limiter.peek_async(guesses.front(), {}, [limiter, tickets](const Decision&) {
    for (const std::string& ticket : tickets)
      limiter.settle_async(ticket, {}, true, [](TicketStatus) {});
  });
  for (const std::string& name : names)
    EXPECT_TRUE(eventually([&] { return exact_left(limiter, user(name)) == 3; })) << name;
}

TEST(RedisLockouts, BlockTakesTheCountersPlace) {
  for (const StoreKind kind : {StoreKind::redis, StoreKind::module}) {
    TimedStore timed(kind);
    RedisServer& redis = timed.redis();
    const Limiter limiter(timed.store(), {Rule::sliding_log("r", 1, 1h).block({10min})});
    ASSERT_TRUE(limiter.acquire({}).allowed());
    const std::string key = redis.keys().at(0) + "#block";
    ASSERT_EQ(limiter.acquire({}).reason(), Reason::blocked);
    EXPECT_THAT(redis.keys(), testing::ElementsAre(key));
    // 2026-01-05 00:10 UTC in microseconds, and a count of 1.
    EXPECT_EQ(redis.call({"GET", key}),
              std::string("\x1B\x06\x47\x98\xE1\x41\x06\x00\x00\x00\x00\x00\x00\x00\x01", 15));
    EXPECT_EQ(std::stoll(redis.call({"PEXPIRETIME", key})) - TimedStore::kExpiryShiftMs,
              (TimedStore::kStart + 10min + 24h).time_since_epoch() / 1ms);

    redis.call({"SET", key, "something else"});
    EXPECT_THAT(limiter.acquire({}).message(), testing::HasSubstr("unknown format"));
    EXPECT_TRUE(limiter.reset({}).allowed());
    EXPECT_THAT(redis.keys(), testing::IsEmpty());
  }
}

TEST(RedisLockouts, RequestThatStartsABlockIsNotAnsweredFromAnothersReply) {
  TimedStore timed(StoreKind::redis);
  const Limiter limiter(timed.store(), {Rule::fixed_window("r", 3, 1h).block({10min})});
  ASSERT_TRUE(limiter.acquire({}, 3).allowed());
  // After this denial, requests in one batch follow the first, which here starts nothing.
  ASSERT_EQ(limiter.acquire({}, 4).reason(), Reason::exceeds_capacity);
  const auto second = std::make_shared<std::promise<Reason>>();
  limiter.peek_async({}, {}, [&limiter, second](const Decision&) {
    limiter.acquire_async({}, 4, {}, [](const Decision&) {});
    limiter.acquire_async({}, 1, {},
                          [second](const Decision& made) { second->set_value(made.reason()); });
  });
  EXPECT_EQ(second->get_future().get(), Reason::blocked);

  const int reads = calls_of(timed.redis(), "mget");
  EXPECT_EQ(count_of(Reason::blocked, all_at_once(limiter, std::vector<Attributes>(500))), 500);
  EXPECT_LE(calls_of(timed.redis(), "mget") - reads, 3);
}

TEST(RedisLockouts, NeedOnlyTheFirstReleasesPermissions) {
  RedisServer redis;
  ASSERT_EQ(redis.call({"ACL",
                        "SETUSER",
                        "old",
                        "on",
                        ">p",
                        "~sluice:*",
                        "+eval",
                        "+evalsha",
                        "+time",
                        "+mget",
                        "+exists",
                        "+set",
                        "+del",
                        "+unlink",
                        "+pexpireat",
                        "+zadd",
                        "+zcard",
                        "+zrange",
                        "+zrem",
                        "+zremrangebyrank",
                        "+zremrangebyscore",
                        "+zscore",
                        "+info"}),
            "OK");
  const Limiter limiter(Store::redis(redis.url(), patient().username("old").password("p")),
                        {locking_log(3), locking(steady_rule(3))});
  expect_lockouts(limiter, {"a", "b"});
  EXPECT_TRUE(limiter.reset(user("a")).allowed());
  for (const std::string& word : redis.list({"ACL", "LOG"})) EXPECT_NE(word, "lua");
}

TEST(RedisLockouts, UseTheScriptIfTheModuleIsOlder) {
  RedisServer redis({"--loadmodule", SLUICE_MODULE});
  // The module then meets a version that it does not know, as that of release 0.1 does.
  const FaultProxy proxy(redis.port(), [](Arguments& command) {
    if (command[0] == "sluice.batch" && command[1] == "2") command[1] = "9";
  });
  Log log;
  const Store store = Store::redis(proxy.url(), log.options(10s));
  EXPECT_TRUE(Limiter(store, {steady_rule(3).count(Count::failures)}).acquire({}).allowed());
  EXPECT_EQ(log.count("too old"), 0);
  expect_lockouts(Limiter(store, {locking_log(3)}), {"a"});
  EXPECT_EQ(log.count("too old"), 1);
}

TEST(RedisLockouts, WorkAcrossTheSlotsOfACluster) {
  RedisCluster cluster(0, {"--loadmodule", SLUICE_MODULE});
  for (const bool use_module : {true, false}) {
    RedisOptions options = patient().key_prefix(use_module ? "module:" : "script:");
    detail::edit(detail::Access::impl(options)).use_module = use_module;
    const Store store = Store::redis(cluster.url(), options);
    expect_lockouts(Limiter(store, {locking_log(3), locking(steady_rule(3))}), values_on(0, 8));
    // With a rule in another slot, a request and its settlement are split.
    expect_lockouts(Limiter(store, {locking_log(3), steady_rule(1000, "all")}), values_on(1, 8));
    // Only the script reads with this command.
    EXPECT_EQ(calls_of(cluster.node(0), "exists") > 0, !use_module);
  }
}

class LockoutsInAnOutage : public testing::Test {
 protected:
  /// A full Redis refuses every call, and keeps its data.
  void set_down(bool down) {
    redis.call({"CONFIG", "SET", "maxmemory", down ? "1" : "0"});
    ASSERT_TRUE(eventually([&] { return limiter.peek(user("nobody")).degraded() == down; }));
  }
  int failures_until_blocked(const std::string& name) {
    int passed = 0;
    while (passed < 10 && limiter.acquire(user(name)).allowed()) ++passed;
    EXPECT_EQ(limiter.peek(user(name)).reason(), Reason::blocked);
    return passed;
  }
  std::string start(const std::string& name) {
    return limiter.acquire(user(name)).ticket().detach();
  }

  RedisServer redis;
  Store store = Store::redis(redis.url(), patient());
  Limiter limiter{store, {locking_log(3)}};
};

TEST_F(LockoutsInAnOutage, BlockThatWasSeenHoldsUnderLocalAndAllow) {
  EXPECT_EQ(failures_until_blocked("a"), 3);
  set_down(true);
  const Limiter lenient(store, {locking_log(3).on_failure(OnFailure::allow)});
  for (const Limiter& one : {limiter, lenient}) {
    const Decision decision = one.acquire(user("a"));
    EXPECT_TRUE(decision.degraded());
    EXPECT_EQ(decision.reason(), Reason::blocked);
    EXPECT_THAT(decision.retry_after(), testing::AllOf(testing::Gt(9min), testing::Lt(10min)));
  }
  for (int i = 0; i < 5; ++i) EXPECT_TRUE(lenient.acquire(user("b")).allowed());
}

TEST_F(LockoutsInAnOutage, BlockEndsOnTimeAndTheNextTakesTheNextStep) {
  limiter.reload({locking_log(1).block({300ms, 1h})});
  ASSERT_TRUE(limiter.acquire(user("a")).allowed());
  ASSERT_EQ(limiter.acquire(user("a")).reason(), Reason::blocked);
  set_down(true);
  // On a slow machine the block may be over by now, and then its step is not known here.
  const bool met_block = limiter.peek(user("a")).reason() == Reason::blocked;
  EXPECT_TRUE(eventually([&] { return limiter.acquire(user("a")).allowed(); }));
  EXPECT_EQ(limiter.acquire(user("a")).retry_after(), met_block ? 1h : 300ms);
}

TEST_F(LockoutsInAnOutage, NewBlockIsLocalAndItsFailuresAreRecorded) {
  ASSERT_TRUE(limiter.acquire(user("a")).allowed());
  set_down(true);
  EXPECT_EQ(failures_until_blocked("a"), 2);
  set_down(false);
  EXPECT_EQ(exact_left(limiter, user("a")), 0);
  EXPECT_EQ(limiter.peek(user("a")).reason(), Reason::over_limit);
  EXPECT_EQ(limiter.acquire(user("a")).reason(), Reason::blocked);
}

TEST_F(LockoutsInAnOutage, RecordsStartNoBlock) {
  limiter.reload({locking_log(3).on_failure(OnFailure::allow)});
  set_down(true);
  for (int i = 0; i < 5; ++i) EXPECT_TRUE(limiter.acquire(user("a")).allowed());
  set_down(false);
  const Decision after = limiter.peek(user("a"));
  EXPECT_EQ(after.reason(), Reason::over_limit);
  EXPECT_EQ(after.limits().at(0).used(), 5);
}

TEST_F(LockoutsInAnOutage, StartFromWhatASuccessCleared) {
  set_down(true);
  std::ignore = start("a");
  set_down(false);
  std::ignore = start("a");
  EXPECT_EQ(limiter.settle(start("a"), {}, true), TicketStatus::ok);
  set_down(true);
  EXPECT_EQ(failures_until_blocked("a"), 3);
}

TEST_F(LockoutsInAnOutage, SuccessClearsLocallyButAnOldOneDoesNot) {
  const std::string old_success = start("a");
  EXPECT_EQ(limiter.settle(old_success, {}, true), TicketStatus::ok);
  const std::string running = start("a");
  EXPECT_EQ(failures_until_blocked("a"), 2);
  set_down(true);
  EXPECT_EQ(limiter.settle(old_success, {}, true), TicketStatus::queued);
  EXPECT_EQ(limiter.acquire(user("a")).reason(), Reason::blocked);
  EXPECT_EQ(limiter.settle(running, {}, true), TicketStatus::queued);
  std::ignore = start("a");
  EXPECT_EQ(limiter.settle(start("a"), {}, true), TicketStatus::ok);
  EXPECT_EQ(failures_until_blocked("a"), 3);
  set_down(false);
  EXPECT_TRUE(eventually([&] { return limiter.peek(user("a")).reason() != Reason::blocked; }));
}

}  // namespace
}  // namespace sluice::test
