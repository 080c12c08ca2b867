// Floods, overload, slow links and idle waiters. These count; the benchmarks time.
#include <fmt/format.h>

#include <random>

#include "tests/redis/helpers.h"
#include "tests/support/fault_proxy.h"
#include "tests/support/http_flood.h"
#include "tests/support/steady_load.h"

namespace sluice::test {
namespace {

std::int64_t commands_run(RedisServer& redis) {
  return std::stoll(redis.info("total_commands_processed"));
}

Attributes tenant(const std::string& name) { return {{"tenant", name}}; }

/// Collects decisions in the order in which they come.
class Answers {
 public:
  struct Answer {
    std::size_t number = 0;
    Decision decision;
  };

  Limiter::DecisionCallback to(std::size_t number) {
    return [this, number](Decision decision) {
      std::ignore = decision.ticket().detach();
      const std::scoped_lock lock(mutex_);
      answers_.push_back({number, std::move(decision)});
    };
  }
  std::size_t size() {
    const std::scoped_lock lock(mutex_);
    return answers_.size();
  }
  const std::vector<Answer>& await(std::size_t count) {
    EXPECT_TRUE(eventually([&] { return size() == count; }, 60s));
    return answers_;
  }
  std::ptrdiff_t count(Reason reason) {
    const std::scoped_lock lock(mutex_);
    return std::ranges::count(answers_, reason,
                              [](const Answer& one) { return one.decision.reason(); });
  }

 private:
  std::mutex mutex_;
  std::vector<Answer> answers_;
};

/// Runs `send` on the store's own thread, so that all its calls are there before any is sent.
void in_one_go(const Limiter& limiter, const std::function<void()>& send) {
  std::promise<void> sent;
  limiter.peek_async(tenant("nobody"), {}, [&](const Decision& /*answer*/) {
    send();
    sent.set_value();
  });
  sent.get_future().wait();
}

class RedisFlood : public testing::TestWithParam<StoreKind> {
 protected:
  static std::string figures(const Decision& decision) {
    std::string text = fmt::format("{} {} {}", to_string(decision.reason()), decision.repeated(),
                                   decision.retry_after().count());
    for (const LimitStatus& limit : decision.limits()) {
      text += fmt::format(" [{} {} {} {}]", limit.allowed(), limit.remaining(),
                          limit.reset_after().count(), limit.retry_after().count());
    }
    return text;
  }

  TimedStore timed{GetParam()};
  Answers answers;
};

INSTANTIATE_TEST_SUITE_P(Engines, RedisFlood, testing::Values(StoreKind::redis, StoreKind::module));

TEST_P(RedisFlood, OfDenialsCostsRedisNextToNothing) {
  const Limiter limiter(timed.store(), parse_rules(kAgentRules));
  std::array<Decision, 4> held;
  for (Decision& decision : held) decision = limiter.acquire(tenant("a"), {{"tokens", 100}});
  const std::int64_t before = commands_run(timed.redis());
  std::ignore = limiter.acquire(tenant("a"));
  const std::int64_t for_one = commands_run(timed.redis()) - before;
  in_one_go(limiter, [&] {
    for (std::size_t i = 0; i < 6000; ++i)
      limiter.acquire_async(tenant("a"), {{"tokens", static_cast<int>(i)}}, answers.to(i));
  });
  answers.await(6000);
  EXPECT_EQ(answers.count(Reason::over_limit), 6000);
  // On a slow machine the guess that the key is denied can lapse, and one window is then sent
  // whole.
  EXPECT_LT(commands_run(timed.redis()) - before, 300 * for_one);
}

// A request that follows a denied one may be decided later than those sent after it, so the memory
// store is given them in the order of their answers.
TEST_P(RedisFlood, IsAnsweredAsOneRequestAtATimeWouldBe) {
  std::mt19937 random(12);
  TimedStore plain(StoreKind::memory);
  for (Rule& rule : each_algorithm(40, 1s)) {
    const std::vector<Rule> rules = {
        rule.key({"tenant"}).unit("tokens"),
        Rule::concurrency(rule.name() + "-calls", 9).key({"tenant"}).lease(700ms)};
    const Limiter flooded(timed.store(), rules);
    const Limiter one_by_one(plain.store(), rules);
    for (int round = 0; round < 25; ++round) {
      const std::chrono::microseconds pause(random() % 300'000);
      timed.advance(pause);
      plain.advance(pause);
      std::vector<std::tuple<Attributes, Cost, AcquireOptions>> requests;
      for (int i = 0; i < 40; ++i) {
        const auto kind = random() % 24;
        AcquireOptions options = unheld();
        if (random() % 3 == 0) options.id(fmt::format("{}{}/{}", rule.name(), round / 4, kind));
        requests.emplace_back(tenant(std::to_string(kind % 2)),
                              Cost{{"tokens", std::array{0, 3, 3, 9, 30, 41}.at(kind / 4)}},
                              options);
      }
      Answers heard;
      in_one_go(flooded, [&] {
        for (std::size_t i = 0; i < requests.size(); ++i) {
          const auto& [attributes, cost, options] = requests[i];
          flooded.acquire_async(attributes, cost, options, heard.to(i));
        }
      });
      for (const Answers::Answer& answer : heard.await(requests.size())) {
        const auto& [attributes, cost, options] = requests[answer.number];
        Decision expected = one_by_one.acquire(attributes, cost, options);
        std::ignore = expected.ticket().detach();
        ASSERT_EQ(figures(answer.decision), figures(expected))
            << rule.name() << ", round " << round;
      }
    }
  }
}

/// No request is ever denied, so each needs Redis's own work. All of them share the first rule's
/// key.
std::vector<Rule> roomy_rules() {
  return {Rule::token_bucket("all", 1'000'000'000, 1s),
          Rule::sliding_log("requests", 99'999, 1h).key({"tenant"}),
          Rule::concurrency("calls", 99'999).key({"tenant"}).lease(1h),
          steady_rule(9, "addresses").key({"ip"})};
}

void expect_bystander_overtakes(const std::string& url, bool with_ids) {
  constexpr std::size_t kFlood = 4000;
  Answers answers;
  // A call that is shed would pass for one served first, so a slow machine gets time for them all.
  const Limiter limiter(Store::redis(url, patient().timeout(60s)), roomy_rules());
  const auto send = [&](const char* name, std::size_t number) {
    AcquireOptions options;
    if (with_ids) options.id(std::to_string(number));
    limiter.acquire_async({{"tenant", name}, {"ip", fmt::format("{}-{}", with_ids, number)}}, {},
                          options, answers.to(number));
  };
  in_one_go(limiter, [&] {
    for (std::size_t i = 0; i < kFlood; ++i) send("flood", i);
    send("bystander", kFlood);
  });
  const auto& all = answers.await(kFlood + 1);
  EXPECT_EQ(answers.count(Reason::ok), kFlood + 1);
  EXPECT_LT(std::ranges::find(all, kFlood, &Answers::Answer::number) - all.begin(), kFlood / 4);
}

TEST(RedisPressure, BystanderOvertakesAFloodThatIsAdmitted) {
  const RedisServer redis;
  for (const bool with_ids : {false, true}) expect_bystander_overtakes(redis.url(), with_ids);
}

TEST(RedisPressure, BystanderOvertakesOnACluster) {
  const RedisCluster cluster;
  for (const bool with_ids : {false, true}) expect_bystander_overtakes(cluster.url(), with_ids);
}

TEST(RedisPressure, OverloadIsShedAndNeverGetsALocalShare) {
  constexpr std::size_t kFlood = 40'000;
  const RedisServer redis;
  Log log;
  Answers answers;
  const Limiter limiter(Store::redis(redis.url(), log.options(400ms)), roomy_rules());
  for (std::size_t i = 0; i < kFlood; ++i) limiter.acquire_async(tenant("a"), answers.to(i));
  for (const Answers::Answer& answer : answers.await(kFlood)) {
    ASSERT_FALSE(answer.decision.degraded());
    ASSERT_TRUE(answer.decision.allowed() || answer.decision.retryable());
  }
  EXPECT_GT(answers.count(Reason::overloaded), 0);
  EXPECT_EQ(log.count("decisions are degraded"), 0);
  // What was shed after it had been sent is given back.
  EXPECT_TRUE(eventually([&] {
    return 99'999 - limiter.peek(tenant("a")).limits().at(2).remaining() ==
           answers.count(Reason::ok);
  }));
}

TEST(RedisPressure, AtThePendingBoundOnlyBusyKeysAreShed) {
  const RedisServer redis;
  Answers answers;
  const Store store = Store::redis(redis.url(), patient().max_pending(40));
  const Limiter limiter(store, {steady_rule(99).key({"tenant"}).on_failure(OnFailure::allow)});
  redis.pause();
  for (std::size_t i = 0; i < 50; ++i) limiter.acquire_async(tenant("a"), answers.to(i));
  EXPECT_EQ(answers.count(Reason::overloaded), 10);
  // Keys are told apart by a short hash, so one of these may pass for the busy key.
  for (const char* name : {"b", "c", "d"}) limiter.acquire_async(tenant(name), answers.to(0));
  EXPECT_LE(answers.count(Reason::overloaded), 11);
  const Limiter trial(store, {steady_rule(99).key({"tenant"}).shadow()});
  EXPECT_TRUE(trial.acquire(tenant("a")).allowed());
  redis.resume();
  answers.await(53);
  EXPECT_GE(answers.count(Reason::ok), 42);
}

TEST(RedisPressure, WaiterOutlastsAnOverload) {
  const RedisServer redis;
  Answers answers;
  const Limiter limiter(Store::redis(redis.url(), patient().timeout(500ms).max_pending(1)),
                        {steady_rule(99)});
  in_one_go(limiter, [&] {
    limiter.acquire_async({}, answers.to(0));
    limiter.acquire_async({}, answers.to(1));
    limiter.acquire_async({}, {}, AcquireOptions().max_wait(20s), answers.to(2));
  });
  const auto& all = answers.await(3);
  EXPECT_EQ(all.front().decision.reason(), Reason::overloaded);
  EXPECT_TRUE(all.back().number == 2 && all.back().decision.allowed());
}

TEST(RedisPressure, RoundTripOfFourFifthsOfTheTimeoutIsExact) {
  const RedisServer redis;
  FaultProxy link(redis.port());
  link.request_delay = link.reply_delay = 400ms;
  const Limiter limiter(Store::redis(link.url(), patient().timeout(1s)), parse_rules(kAgentRules));
  SteadyLoad load(limiter, 4ms, [](std::size_t number) { return tenant(std::to_string(number)); });
  ASSERT_TRUE(load.await_exact(400));
  const auto& samples = load.finish();
  const auto inexact = std::ranges::count_if(
      samples, [](const SteadyLoad::Sample& one) { return one.degraded || !one.allowed; });
  EXPECT_LT(100 * inexact, std::ssize(samples));
}

TEST(RedisPressure, LinkSlowerThanTheTimeoutIsAnOutageAndIsStillRecorded) {
  const RedisServer redis;
  FaultProxy link(redis.port());
  const Limiter limiter(Store::redis(link.url(), patient().timeout(400ms)), {steady_rule(9)});
  link.request_delay = link.reply_delay = 250ms;
  int admitted = 0;
  for (int i = 0; i < 4; ++i) {
    const Decision decision = limiter.acquire({});
    admitted += decision.allowed() ? 1 : 0;
    EXPECT_TRUE(decision.degraded() || decision.reason() == Reason::overloaded);
  }
  EXPECT_GT(admitted, 0);
  const Limiter near(Store::redis(redis.url(), patient()), {steady_rule(9)});
  EXPECT_TRUE(eventually([&] { return exact_left(near) == 9 - admitted; }));
}

class RedisWaiters : public testing::Test {
 protected:
  static constexpr std::size_t kTenants = 2000;

  /// Each tenant holds its only slot through one instance, and waits for it on the other.
  void fill(const std::string& url, const RedisOptions& options = patient()) {
    const std::vector<Rule> rules = {Rule::concurrency("calls", 1).key({"tenant"}).lease(1h)};
    holder = Limiter(Store::redis(url, options), rules);
    waiting = Limiter(Store::redis(url, options), rules);
    for (std::size_t i = 0; i < kTenants; ++i) {
      tickets.push_back(holder.acquire(tenant(std::to_string(i))).ticket().detach());
      waiting.acquire_async(tenant(std::to_string(i)), {}, AcquireOptions().max_wait(1h),
                            answers.to(i));
    }
  }

  /// These waiters came last, so they would not ask again by themselves for over half a minute.
  void expect_freed_slots_are_taken() {
    ASSERT_EQ(holder.settle(tickets.back()), TicketStatus::ok);
    ASSERT_TRUE(eventually([&] { return answers.size() == 1; }, 10s));
    ASSERT_TRUE(holder.reset(tenant(std::to_string(kTenants - 2))).allowed());
    ASSERT_TRUE(eventually([&] { return answers.size() == 2; }, 10s));
    EXPECT_EQ(answers.count(Reason::ok), 2);
  }

  Answers answers;
  std::vector<std::string> tickets;
  Limiter holder{std::vector<Rule>()};
  Limiter waiting{std::vector<Rule>()};
};

TEST_F(RedisWaiters, CostLittleAndHearOfFreedSlotsWithTheFirstReleasesPermissions) {
  RedisServer redis;
  ASSERT_EQ(redis.call({"ACL",
                        "SETUSER",
                        "old",
                        "reset",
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
  fill(redis.url(), patient().username("old").password("p"));
  // Asking for each waiter five times a second would take 50,000 commands in this time.
  EXPECT_TRUE(eventually([&] {
    const std::int64_t before = commands_run(redis);
    std::this_thread::sleep_for(1s);
    return commands_run(redis) - before < 1500;
  }));
  expect_freed_slots_are_taken();
  EXPECT_THAT(redis.list({"ACL", "LOG"}), testing::IsEmpty());
}

TEST_F(RedisWaiters, HearOfFreedSlotsOnAClusterWithTheModule) {
  const RedisCluster cluster(0, {"--loadmodule", SLUICE_MODULE});
  fill(cluster.url());
  expect_freed_slots_are_taken();
}

TEST_F(RedisWaiters, AllAskAgainWhenNewsMayHaveBeenLost) {
  RedisServer redis;
  fill(redis.url());
  ASSERT_TRUE(eventually([&] { return redis.call({"EXISTS", "sluice:1:{all}freed"}) == "1"; }));
  redis.call({"FLUSHALL"});
  EXPECT_TRUE(eventually([&] { return std::cmp_equal(answers.count(Reason::ok), kTenants); }));
}

TEST_F(RedisWaiters, AskMoreOftenWhileTheNewsCannotBeRead) {
  RedisServer redis;
  fill(redis.url());
  redis.call({"SET", "sluice:1:{all}freed", "something else"});
  expect_freed_slots_are_taken();
}

TEST(RedisPressure, NewsIsKeptOnlyWhileSomeoneWaits) {
  RedisServer redis;
  std::atomic<bool> was_posted = false;
  const FaultProxy proxy(redis.port(), [&](const Arguments& command) {
    if (std::ranges::count(command, "sluice:1:{all}freed") > 0) was_posted = true;
  });
  const Limiter limiter(Store::redis(proxy.url(), patient()), {Rule::concurrency("calls", 1)});
  EXPECT_EQ(limiter.acquire({}).ticket().settle({}), TicketStatus::ok);
  ASSERT_TRUE(eventually([&] { return was_posted.load(); }));
  // This follows the news on the same connection.
  ASSERT_TRUE(limiter.peek({}).allowed());
  EXPECT_EQ(redis.call({"EXISTS", "sluice:1:{all}freed"}), "0");
}

TEST(RedisPressure, WarnsOfALogThatWouldStallRedisWhenItExpires) {
  const auto warnings = [](const char* lazy, const Rule& rule) {
    const RedisServer redis({"--lazyfree-lazy-expire", lazy});
    Log log;
    const Limiter limiter(Store::redis(redis.url(), log.options(5s)), {});
    limiter.reload({rule});
    // Its answer comes after the setting's.
    EXPECT_TRUE(limiter.peek({}).allowed());
    return log.count("lazyfree-lazy-expire yes");
  };
  EXPECT_EQ(warnings("no", Rule::sliding_log("big", 1'000'000, 1h)), 1);
  EXPECT_EQ(warnings("yes", Rule::sliding_log("big", 1'000'000, 1h)), 0);
  EXPECT_EQ(warnings("no", Rule::sliding_log("small", 1000, 1h)), 0);
  EXPECT_EQ(warnings("no", Rule::sliding_window("flat", 1'000'000, 1h)), 0);
}

}  // namespace
}  // namespace sluice::test
