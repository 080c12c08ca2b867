// Overrides, credits and bans between instances, and through what happens to Redis.
#include <gmock/gmock.h>

#include "limiter/admin/calls.h"
#include "limiter/engine.h"
#include "tests/redis/helpers.h"
#include "tests/support/fault_proxy.h"
#include "tests/support/pages.h"

namespace sluice::test {
namespace {

Limiter instance_at(const std::string& url, const RedisOptions& options = patient()) {
  return {Store::redis(url, options), {steady_rule(1).key({"user"})}};
}

std::int64_t limit_for(const Limiter& limiter, const std::string& name) {
  return limiter.peek(user(name)).limits().at(0).limit();
}

bool is_banned(const Limiter& limiter, const std::string& name) {
  return limiter.peek(user(name)).reason() == Reason::blocked;
}

std::vector<StoredOverride> many_overrides(int count) {
  std::vector<StoredOverride> overrides;
  overrides.reserve(static_cast<std::size_t>(count));
  for (int i = 0; i < count; ++i) overrides.emplace_back("r", user(std::to_string(i)), 10 + i);
  return overrides;
}

/// Does at once what an instance does by itself several times a second.
void read_the_journal(const Limiter& limiter) {
  detail::await_amendments(detail::Access::impl(limiter)->core().context());
}

TEST(RedisAmendments, ReachOtherInstancesAndTheFirstDecisionOfANewOne) {
  RedisCluster cluster;
  Log log;
  const Limiter writer = instance_at(cluster.url(), log.options(10s));
  const Limiter running = instance_at(cluster.url());
  ASSERT_EQ(writer.set_overrides(many_overrides(1200)).changed(), 1200);
  ASSERT_TRUE(writer.credit("r", user("7"), 100, "x").ok());
  ASSERT_TRUE(writer.set_bans({Ban(user("mallory")).note("spam\nline")}).ok());
  EXPECT_EQ(log.count("override set: rule \"r\", user "), 1200);
  EXPECT_EQ(log.count("credit added"), 1);
  EXPECT_EQ(log.count("ban set: user \"mallory\"; no end; note \"spam\\nline\""), 1);

  const Limiter started_later = instance_at(cluster.url());
  EXPECT_TRUE(is_banned(started_later, "mallory"));
  EXPECT_TRUE(eventually([&] { return is_banned(running, "mallory"); }));
  for (const Limiter& limiter : {started_later, running}) {
    EXPECT_EQ(limit_for(limiter, "7"), 117);
    for (int i = 8; i < 1200; i += 99) EXPECT_EQ(limit_for(limiter, std::to_string(i)), 10 + i);
  }

  for (int i = 0; i < 60; ++i) ASSERT_TRUE(writer.acquire(user(std::to_string(i))).allowed());
  EXPECT_EQ(detail::cluster_slot(detail::ScanKeys::Place().server), 0);
  // A server's slots need not follow one another.
  cluster.begin_move(9000, 1, 0);
  cluster.finish_move(9000, 1, 0);
  const Limiter reader = instance_at(cluster.url());
  EXPECT_EQ(all_pages([&](const auto& cursor) { return reader.usage("r", 0, cursor); }).size(), 60);
}

TEST(RedisAmendments, HoldThroughAnOutageAndCatchUpAfterIt) {
  RedisServer redis;
  FaultProxy proxy(redis.port());
  Log log;
  const Limiter writer = instance_at(redis.url());
  ASSERT_TRUE(writer.set_overrides({{"r", user("a"), 50}}).ok());
  ASSERT_TRUE(writer.set_bans({Ban(user("b"))}).ok());
  const Limiter cut_off(Store::redis(proxy.url(), log.options(500ms)),
                        {steady_rule(1).key({"user"})}, LimiterOptions().local_share(1));

  proxy.dropping = true;
  ASSERT_TRUE(writer.set_bans({Ban(user("b")).lifetime(0s), Ban(user("c"))}).ok());
  // As if the journal had moved on too far for this instance to follow.
  redis.call({"ZREMRANGEBYRANK", "sluice:1:{all}journal", "0", "-2"});
  EXPECT_TRUE(cut_off.peek(user("a")).degraded());
  EXPECT_EQ(limit_for(cut_off, "a"), 50);
  EXPECT_TRUE(is_banned(cut_off, "b"));
  EXPECT_EQ(cut_off.set_bans({Ban(user("d"))}).reason(), Reason::store_unavailable);
  EXPECT_EQ(cut_off.usage("r").status().reason(), Reason::store_unavailable);

  proxy.dropping = false;
  proxy.cut();
  EXPECT_TRUE(eventually([&] { return is_banned(cut_off, "c"); }));
  EXPECT_FALSE(is_banned(cut_off, "b"));
  EXPECT_EQ(limit_for(cut_off, "a"), 50);
}

TEST(RedisAmendments, LossOfDataIsFollowedAndLogged) {
  RedisServer redis;
  Log log;
  const Limiter limiter = instance_at(redis.url(), log.options(10s));
  ASSERT_TRUE(limiter.set_bans({Ban(user("a")), Ban(user("b"))}).ok());
  redis.call({"FLUSHALL"});
  ASSERT_TRUE(instance_at(redis.url()).set_bans({Ban(user("c"))}).ok());
  read_the_journal(limiter);
  EXPECT_FALSE(is_banned(limiter, "a"));
  EXPECT_TRUE(is_banned(limiter, "c"));
  EXPECT_EQ(log.count("if Redis lost its data"), 1);
}

TEST(RedisAmendments, DecisionsAreDegradedUntilTheyHaveBeenRead) {
  RedisServer redis;
  ASSERT_TRUE(instance_at(redis.url()).set_bans({Ban(user("a"))}).ok());
  redis.call({"SET", "sluice:1:{all}credits", "something else"});
  Log log;
  const Store store = Store::redis(redis.url(), log.options(10s));
  const Limiter limiter(store, {steady_rule(1).key({"user"})});
  EXPECT_FALSE(store.ready());
  EXPECT_TRUE(limiter.acquire(user("b")).degraded());
  EXPECT_EQ(log.count("WRONGTYPE"), 1);
  redis.call({"DEL", "sluice:1:{all}credits"});
  read_the_journal(limiter);
  EXPECT_TRUE(store.ready());
  EXPECT_TRUE(is_banned(limiter, "a"));
  EXPECT_FALSE(limiter.peek(user("b")).degraded());
}

TEST(RedisAmendments, CreditWhoseReplyWasLostCountsOnce) {
  RedisServer redis;
  FaultProxy proxy(redis.port());
  const Limiter limiter = instance_at(proxy.url());
  proxy.lose_reply_to("#credit:");
  EXPECT_TRUE(limiter.credit("r", user("a"), 5, "x").ok());
  EXPECT_TRUE(proxy.reply_was_lost());
  EXPECT_EQ(limit_for(limiter, "a"), 6);
}

TEST(RedisAmendments, OverridesThatNoRuleUsesAreReported) {
  RedisServer redis;
  Log log;
  const Limiter limiter = instance_at(redis.url(), log.options(10s));
  ASSERT_TRUE(limiter.set_overrides(many_overrides(3)).ok());
  limiter.reload({Rule::token_bucket("r", 1, 1s).key({"user"})});
  EXPECT_EQ(limit_for(limiter, "2"), 12);
  EXPECT_EQ(log.count("no effect"), 0);
  limiter.reload({steady_rule(1).key({"user", "path"})});
  EXPECT_EQ(log.count("3 stored overrides have no effect"), 1);
}

TEST(RedisAmendments, NeedNoNewPermissionExceptToListUsage) {
  RedisServer redis;
  // The user that the documents of release 0.1 give.
  ASSERT_EQ(redis.call({"ACL",
                        "SETUSER",
                        "old",
                        "on",
                        ">p",
                        "~s[*]:*",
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
                        "+zscore"}),
            "OK");
  const Limiter limiter =
      instance_at(redis.url(), patient().username("old").password("p").key_prefix("s*:"));
  EXPECT_TRUE(limiter.set_overrides({StoredOverride("r", user("a"), 5).lifetime(1h)}).ok());
  EXPECT_TRUE(limiter.credit("r", user("a"), 1, "x").ok());
  EXPECT_EQ(limiter.acquire(user("a")).limits().at(0).remaining(), 5);
  EXPECT_EQ(limiter.overrides().items().size(), 1);
  EXPECT_THAT(limiter.usage("r").status().message(), testing::HasSubstr("scan"));

  redis.call({"ACL", "SETUSER", "old", "+scan"});
  // The star in the prefix is no wildcard.
  ASSERT_TRUE(instance_at(redis.url(), patient().key_prefix("sx:")).acquire(user("a")).allowed());
  EXPECT_EQ(limiter.usage("r").items().size(), 1);
}

}  // namespace
}  // namespace sluice::test
