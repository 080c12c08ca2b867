#include <atomic>
#include <thread>

#include "store/memory/memory_backend.h"
#include "support/access.h"
#include "tests/conformance/fixture.h"

namespace sluice::test {
namespace {

std::size_t key_count(const Store& store) {
  return dynamic_cast<const detail::MemoryBackend&>(*detail::Access::impl(store)).key_count();
}

Attributes user(int number) { return {{"user", std::to_string(number)}}; }

TEST(MemoryStore, FreesExpiredKeys) {
  for (Rule rule : each_algorithm(5, 1s)) {
    ManualClock clock;
    const Store store = Store::memory(MemoryOptions().clock(clock));
    const Limiter limiter(store, {rule.key({"user"})});
    for (int i = 0; i < 5000; ++i) {
      clock.advance(10ms);
      ASSERT_TRUE(limiter.acquire(user(i)).allowed());
    }
    EXPECT_LE(key_count(store), 301U) << rule.name();
  }
}

TEST(MemoryStore, AtTheCapRefusesNewKeysAndKeepsLiveOnes) {
  ManualClock clock;
  const Limiter limiter(Store::memory(MemoryOptions().clock(clock).max_keys(2)),
                        {Rule::fixed_window("r", 2, 1s).key({"user"})});
  EXPECT_TRUE(limiter.acquire(user(1)).allowed());
  EXPECT_TRUE(limiter.acquire(user(2)).allowed());
  const Decision refused = limiter.acquire(user(3));
  EXPECT_EQ(refused.reason(), Reason::store_unavailable);
  EXPECT_THAT(refused.message(), testing::HasSubstr("full"));
  EXPECT_TRUE(limiter.acquire(user(1)).allowed());
  EXPECT_EQ(limiter.acquire(user(1)).reason(), Reason::over_limit);
  clock.advance(1s);
  EXPECT_TRUE(limiter.acquire(user(3)).allowed());
}

TEST(MemoryStore, ShadowRuleAtTheCapDeniesNobody) {
  const Limiter limiter(Store::memory(MemoryOptions().max_keys(1)),
                        {Rule::sliding_log("r", 2, 1h).key({"user"}).shadow()});
  for (int i = 0; i < 3; ++i) EXPECT_TRUE(limiter.acquire(user(i)).allowed());
}

TEST(MemoryStore, RecordsExpireAndAreBounded) {
  ManualClock clock;
  const Store store = Store::memory(MemoryOptions().clock(clock).max_keys(10));
  const Limiter limiter(store, {Rule::fixed_window("r", 1000, 24h).unit("tokens")});
  const auto start = [&](const std::string& id) {
    return limiter.acquire({}, {{"tokens", 1}}, AcquireOptions().id(id));
  };
  const std::string ticket = start("a").ticket().detach();
  clock.advance(5min - 1us);
  EXPECT_TRUE(start("a").repeated());
  clock.advance(1us);
  EXPECT_FALSE(start("a").repeated());
  clock.advance(10min);
  EXPECT_EQ(limiter.settle(ticket), TicketStatus::unknown);
  for (int i = 0; i < 100; ++i) EXPECT_TRUE(start(std::to_string(i)).allowed());
  EXPECT_EQ(key_count(store), 11U);
}

TEST(MemoryStore, ThreadsAdmitExactlyTheLimit) {
  for (const Rule& rule : each_algorithm(1000, 1h)) {
    const Limiter limiter(Store::memory(MemoryOptions().clock(ManualClock())), {rule});
    std::atomic<int> passed = 0;
    std::vector<std::jthread> threads(8);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int i = 0; i < 300; ++i) passed += limiter.acquire({}, {}, unheld()).allowed() ? 1 : 0;
      });
    }
    threads.clear();
    EXPECT_EQ(passed, 1000) << rule.name();
  }
}

TEST(Requests, OutOfBoundsOnesNameTheirField) {
  const Limiter limiter({Rule::fixed_window("r", 1, 1h)});
  Attributes many;
  for (int i = 0; i < 65; ++i) many.set(std::to_string(i), "");
  EXPECT_EQ(limiter.acquire(many).field(), "attributes");
  EXPECT_EQ(limiter.acquire({{"a", std::string(4097, 'x')}}).field(), "attributes.a");
  EXPECT_EQ(limiter.acquire({}, -1).field(), "cost.requests");
  EXPECT_EQ(limiter.acquire({}, {{"tokens", INT64_MAX}}).field(), "cost.tokens");
  EXPECT_EQ(limiter.acquire({}, {}, AcquireOptions().id("")).field(), "id");
  EXPECT_EQ(limiter.acquire({}, {}, AcquireOptions().max_wait(2h)).reason(),
            Reason::invalid_request);
  EXPECT_TRUE(limiter.acquire({}).allowed());
}

}  // namespace
}  // namespace sluice::test
