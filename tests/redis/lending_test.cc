// A caller who blocks, and is alone, runs the store's event loop itself.
#include <thread>

#include "tests/redis/helpers.h"

namespace sluice::test {
namespace {

class RedisLoneCaller : public testing::Test {
 protected:
  Limiter open(std::chrono::milliseconds timeout = 5s) {
    const auto note = [this](std::size_t) { sender = std::this_thread::get_id(); };
    return {Store::redis(redis.url(), noting_batches(log.options(timeout), note)),
            {steady_rule(kLimit).on_failure(OnFailure::deny)}};
  }

  /// Peeks until this thread has sent a batch itself.
  void borrow(const Limiter& limiter) {
    sender = std::thread::id();
    ASSERT_TRUE(eventually([&] {
      for (int i = 0; i < 10; ++i) std::ignore = limiter.peek({{"probe", "x"}});
      return sender == std::this_thread::get_id();
    }));
  }

  static constexpr std::int64_t kLimit = 1'000'000;
  RedisServer redis;
  Log log;
  std::atomic<std::thread::id> sender;
};

TEST_F(RedisLoneCaller, RunsNoOtherCallersCallback) {
  const Limiter limiter = open();
  const std::thread::id blocking = std::this_thread::get_id();
  constexpr int kRounds = 100;
  std::atomic<int> answered_elsewhere = 0;
  std::atomic<int> wanted = 0;
  const std::jthread other([&](const std::stop_token& stop) {
    for (int sent = 0; !stop.stop_requested(); std::this_thread::yield()) {
      if (sent == wanted) continue;
      ++sent;
      limiter.acquire_async({}, {}, unheld(), [&](const Decision&) {
        answered_elsewhere += std::this_thread::get_id() == blocking ? 0 : 1;
      });
    }
  });
  for (int round = 0; round < kRounds; ++round) {
    borrow(limiter);
    ++wanted;
    for (int i = 0; i < 3; ++i) ASSERT_TRUE(limiter.acquire({}).allowed());
  }
  EXPECT_TRUE(eventually([&] { return answered_elsewhere == kRounds; }));
  EXPECT_EQ(exact_left(limiter), kLimit - (std::int64_t{4} * kRounds));
}

TEST_F(RedisLoneCaller, RunsNoCallbackThatAwaitsTheSamePrefetch) {
  const Limiter limiter = open();
  limiter.reload({Rule::token_bucket("stocked", kLimit, 1min).key({"user"}).prefetch(),
                  steady_rule(kLimit).key({"probe"})});
  for (const char* name : {"a", "b", "c"}) {
    // It shows demand, so the next request orders a block.
    ASSERT_TRUE(limiter.acquire(user(name), 100).allowed());
    borrow(limiter);
    redis.pause();
    sender = std::thread::id();
    std::promise<std::thread::id> called_on;
    const std::jthread other([&] {
      EXPECT_TRUE(eventually([&] { return sender != std::thread::id(); }));
      limiter.acquire_async(
          user(name), [&](const Decision&) { called_on.set_value(std::this_thread::get_id()); });
      redis.resume();
    });
    EXPECT_TRUE(limiter.acquire(user(name)).allowed());
    EXPECT_NE(called_on.get_future().get(), std::this_thread::get_id());
  }
}

TEST_F(RedisLoneCaller, SharesTheLoopWithOtherBlockedCallers) {
  const Limiter limiter = open();
  std::vector<std::jthread> threads;
  threads.reserve(3);
  for (int i = 0; i < 3; ++i) {
    threads.emplace_back([&, i] {
      for (int call = 0; call < 1000; ++call) {
        EXPECT_TRUE(limiter.acquire({}).allowed());
        // Pauses leave the others alone for a while, so the loop changes hands.
        if (call % (7 + i) == 0) std::this_thread::sleep_for(1ms);
      }
    });
  }
  threads.clear();
  EXPECT_EQ(exact_left(limiter), kLimit - 3000);
}

TEST_F(RedisLoneCaller, FindsThatTheConnectionWasClosed) {
  const Limiter limiter = open();
  for (int round = 0; round < 5; ++round) {
    borrow(limiter);
    ASSERT_EQ(redis.call({"CLIENT", "KILL", "TYPE", "normal"}), "1");
    EXPECT_EQ(limiter.acquire({}).reason(), Reason::ok);
  }
}

TEST_F(RedisLoneCaller, KeepsItsDeadlineAndLeavesTheRepairToTheStore) {
  const Limiter limiter = open(1s);
  borrow(limiter);
  redis.pause();
  EXPECT_EQ(limiter.acquire({}).reason(), Reason::store_unavailable);
  EXPECT_TRUE(eventually([&] { return log.count("decisions are degraded") == 1; }));
  redis.resume();
  EXPECT_TRUE(eventually([&] { return log.count("answering again") == 1; }));
}

}  // namespace
}  // namespace sluice::test
