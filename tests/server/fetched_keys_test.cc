#include "server/jwt/fetched_keys.h"

#include <gtest/gtest.h>

namespace sluice::server {
namespace {

using namespace std::chrono_literals;

class FetchedKeysTest : public testing::Test {
 protected:
  FetchedKeysTest() { keys.end_fetch(start, first, 1h); }

  bool ask(std::chrono::seconds after) {
    return keys.refresh(start + after, [this] { ++answered; });
  }

  const FetchedKeys::Clock::time_point start{1h};
  const std::shared_ptr<const JwtKeys> first = std::make_shared<JwtKeys>();
  FetchedKeys keys;
  std::size_t answered = 0;
};

TEST_F(FetchedKeysTest, TheirLifetimeIsBoundedBothWays) {
  EXPECT_EQ(keys.next_fetch(), start + 5min);
  keys.end_fetch(start, first, 0s);
  EXPECT_EQ(keys.next_fetch(), start + 5s);
}

TEST_F(FetchedKeysTest, TokensCauseOneFetchInEachPause) {
  EXPECT_TRUE(ask(1s));
  EXPECT_TRUE(ask(2s));
  EXPECT_EQ(keys.next_fetch(), start + 1s);
  keys.end_fetch(start + 2s, first, 1h);
  EXPECT_EQ(answered, 2U);

  EXPECT_FALSE(ask(3s));
  EXPECT_EQ(keys.next_fetch(), start + 7s);
  keys.end_fetch(start + 7s, first, 1h);
  EXPECT_FALSE(ask(8s));
  EXPECT_TRUE(ask(12s));
}

TEST_F(FetchedKeysTest, AFailureKeepsTheKeysAndIsTriedAgainAfterAPause) {
  keys.end_fetch(start + 5min, nullptr, {});
  EXPECT_EQ(keys.get(), first);
  EXPECT_FALSE(ask(5min + 1s));
  EXPECT_EQ(keys.next_fetch(), start + 5min + 5s);
}

TEST_F(FetchedKeysTest, WaitersAreBoundedAndAnsweredOnClosing) {
  for (std::size_t i = 0; i < FetchedKeys::kMostWaiters; ++i) ASSERT_TRUE(ask(1s));
  EXPECT_FALSE(ask(1s));
  keys.close();
  EXPECT_EQ(answered, FetchedKeys::kMostWaiters);
  EXPECT_FALSE(ask(1000h));
}

}  // namespace
}  // namespace sluice::server
