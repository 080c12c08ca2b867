// The parts of the Redis client that keep it bounded under pressure, each without a server.
#include <gmock/gmock.h>

#include <random>

#include "store/redis/topology/fair_queue.h"
#include "store/redis/topology/pacer.h"
#include "store/upkeep/last_seen.h"
#include "store/upkeep/ledger.h"

namespace sluice::detail {
namespace {

Check hourly(const std::string& key, Amount cost = 1) {
  return {.key = "{tag}" + key,
          .claim = {.quota = {.limit = 10, .window = 3600 * kSecond}, .cost = cost}};
}

CallPtr call_on(const std::vector<std::string>& keys, Micros number = 0) {
  Acquire acquire;
  for (const std::string& key : keys) acquire.checks.push_back(hourly(key));
  return std::make_shared<Call>(Call{.operation = make_operation(std::move(acquire)),
                                     .done = [](Result&&) {},
                                     .deadline = number});
}

TEST(FairQueue, FloodsShareTheRoomAndTheRestGoFirst) {
  FairQueue queue;
  for (int i = 0; i < 5000; ++i) queue.push(call_on({"large"}));
  for (int i = 0; i < 500; ++i) queue.push(call_on({"small"}));
  for (int i = 0; i < 50; ++i) queue.push(call_on({std::to_string(i)}));
  queue.sort_into_lanes();
  std::map<std::string, int> served;
  queue.serve(50 + 640, 0, [&](CallPtr&& call) {
    ++served[first_key(*call->operation)];
    return 1;
  });
  EXPECT_EQ(served.size(), 52);
  EXPECT_EQ(served["{tag}large"], 320);
  EXPECT_EQ(served["{tag}small"], 320);
}

TEST(FairQueue, BusyLaneThatIsBehindServesTheCallsThatStillHaveTime) {
  FairQueue queue;
  for (Micros deadline = 1; deadline <= 100; ++deadline) queue.push(call_on({"busy"}, deadline));
  queue.sort_into_lanes();
  std::vector<Micros> served;
  const auto take = [&](CallPtr&& call) {
    served.push_back(call->deadline);
    return 1;
  };
  queue.serve(2, 0, take);
  queue.serve(2, 50, take);
  EXPECT_THAT(served, testing::ElementsAre(1, 2, 100, 99));
}

TEST(FairQueue, ServesEachUnansweredCallOnce) {
  std::mt19937 random(5);
  FairQueue queue;
  std::set<Micros> waiting;
  const auto take = [&](CallPtr&& call) {
    EXPECT_EQ(waiting.erase(call->deadline), 1);
    return static_cast<int>(call->deadline % 12);
  };
  for (Micros number = 0; number < 20'000; ++number) {
    const CallPtr call =
        call_on({std::to_string(random() % 3), "u" + std::to_string(random() % 40)}, number);
    random() % 9 == 0 ? queue.put_back({call}) : queue.push(call);
    if (random() % 7 == 0) {
      call->done = nullptr;
    } else {
      waiting.insert(number);
    }
    if (random() % 60 == 0) queue.serve(static_cast<int>(random() % 500), number - 300, take);
    if (random() % 200 == 0) queue.sort_into_lanes();
  }
  queue.serve(INT32_MAX, 0, take);
  EXPECT_THAT(waiting, testing::IsEmpty());
  EXPECT_EQ(queue.size(), 0);
}

/// Keeps a link full for a second, and returns the weight that came back in its second half.
std::int64_t carried(Pacer& pacer, Micros& now, Micros round_trip, Micros per_weight) {
  std::deque<std::pair<Micros, int>> replies;
  Micros free_at = 0;
  Micros longest_queue = 0;
  std::int64_t total = 0;
  for (const Micros end = now + kSecond; now < end || !replies.empty(); now += 100) {
    for (; !replies.empty() && replies.front().first <= now; replies.pop_front()) {
      pacer.on_reply(now);
      total += now > end - (kSecond / 2) && now < end ? replies.front().second : 0;
    }
    while (now < end && pacer.room(now) >= 128) {
      pacer.on_sent(128, now);
      free_at = std::max(free_at, now) + (128 * per_weight);
      replies.emplace_back(free_at + round_trip, 128);
      longest_queue = std::max(longest_queue, free_at - now);
    }
  }
  EXPECT_LT(longest_queue, 30 * kMillisecond) << round_trip;
  return total;
}

TEST(Pacer, FillsASlowLinkWithoutQueueingInRedis) {
  for (const Micros round_trip : {Micros{200}, 20 * kMillisecond, 80 * kMillisecond}) {
    Pacer pacer(100 * kMillisecond);
    Micros now = kSecond;
    // Redis could do 50,000 in half a second.
    EXPECT_GT(carried(pacer, now, round_trip, 10), 40'000) << round_trip;
  }
}

TEST(Pacer, NoticesThatTheLinkHasBecomeSlower) {
  Pacer pacer(100 * kMillisecond);
  Micros now = kSecond;
  carried(pacer, now, 200, 10);
  for (int second = 0; second < 2; ++second) carried(pacer, now, 60 * kMillisecond, 10);
  EXPECT_GT(carried(pacer, now, 60 * kMillisecond, 10), 40'000);
}

TEST(LastSeen, KeepsSpentKeysThroughASprayOfNewOnes) {
  LastSeen seen;
  const auto see = [&](const std::string& key, Amount remaining) {
    seen.note(Peek{.checks = {hourly(key)}},
              {.outcomes = {{.remaining = remaining, .reset_after = 60 * kSecond}}}, kSecond, true);
  };
  constexpr int kSpray = 400'000;
  for (int i = 0; i < 1000; ++i) see("spent" + std::to_string(i), 0);
  for (int i = 0; i < kSpray; ++i) see(std::to_string(i), 9);
  const auto known = [&](const std::string& prefix, int count, Micros now) {
    int found = 0;
    for (int i = 0; i < count; ++i)
      found += seen.find("{tag}" + prefix + std::to_string(i), now) ? 1 : 0;
    return found;
  };
  EXPECT_EQ(known("spent", 1000, kSecond), 1000);
  EXPECT_LE(known("", kSpray, kSecond), 262'144);
  EXPECT_EQ(known("spent", 1000, 61 * kSecond), 0);
}

TEST(LastSeen, CreditsARefundOnlyInTheWindowThatWasCharged) {
  LastSeen seen;
  Check check = hourly("a", 9);
  check.label.unit = "tokens";
  const auto acquire = [&](const char* ticket, Micros now) {
    seen.note(Acquire{.checks = {check}, .ticket = Record{.key = ticket}},
              {.admitted = true,
               .outcomes = {{.remaining = 1, .reset_after = kSecond, .mark = {.at = 1}}}},
              now, true);
  };
  const auto used_after_refund = [&](const char* ticket) {
    seen.note(Settle{.checks = {check}, .actual = {2}, .ticket = {.key = ticket}}, {}, 2 * kSecond,
              true);
    return seen.find(check.key, 2 * kSecond).value().used;
  };
  acquire("old", 0);
  acquire("new", 2 * kSecond);
  EXPECT_EQ(used_after_refund("old"), 9);
  EXPECT_EQ(used_after_refund("new"), 2);
}

TEST(Pacer, LinkAsSlowAsTheTimeoutIsNoticedWithinTwoTrips) {
  Pacer pacer(100 * kMillisecond);
  Micros now = kSecond;
  const auto trip = [&](Micros length) {
    pacer.on_sent(4, now);
    pacer.on_reply(now += length);
    return pacer.is_too_slow();
  };
  EXPECT_FALSE(trip(200));
  EXPECT_FALSE(trip(130 * kMillisecond));
  EXPECT_TRUE(trip(130 * kMillisecond));
  EXPECT_FALSE(trip(80 * kMillisecond));
}

TEST(FadingSum, LeavesOutWhatHasEnded) {
  FadingSum sum;
  for (Micros now = 0; now < 100 * kSecond; now += kMillisecond)
    sum.add({.amount = 1, .until = now + (10 * kSecond)}, now);
  EXPECT_THAT(sum.total(100 * kSecond).amount,
              testing::AllOf(testing::Ge(9600), testing::Le(10'000)));
  EXPECT_EQ(sum.total(110 * kSecond).amount, 0);
}

TEST(Ledger, IsBoundedAndGivesUpIdsBeforeCharges) {
  Ledger ledger;
  const TimedAmounts one = {{.amount = 1, .until = kSecond}};
  const auto admission = std::make_shared<const Admission>();
  for (std::size_t i = 0; i < 2 * Ledger::kMostDebts; ++i) {
    ASSERT_TRUE(ledger.make_room_for_debt(0));
    const Acquire acquire{
        .checks = {hourly("a")}, .id = Record{.key = std::to_string(i)}, .admission = admission};
    const Ledger::Number number = ledger.add(Debt(make_operation(acquire), one, {}, 0));
    ledger.make_due(number);
    ledger.note_final(number);
  }
  EXPECT_EQ(ledger.size(), Ledger::kMostDebts + 1);
  Amount total = 0;
  for (const Ledger::Number number : ledger.take_due("{tag}a", SIZE_MAX, 0))
    total += ledger.find(number)->charges().front().amount;
  EXPECT_EQ(total, 2 * Ledger::kMostDebts);

  for (std::size_t i = 0; i < Ledger::kMostSums; ++i)
    ASSERT_TRUE(ledger.add_to_sums({hourly(std::to_string(i))}, one, 0));
  EXPECT_FALSE(ledger.add_to_sums({hourly("new")}, one, 0));
  EXPECT_TRUE(ledger.add_to_sums({hourly("7")}, one, 0));
  ledger.tidy("{tag}7", kSecond);
  EXPECT_TRUE(ledger.add_to_sums({hourly("new")}, one, 0));
}

}  // namespace
}  // namespace sluice::detail
