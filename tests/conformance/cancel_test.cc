#include <future>
#include <thread>

#include "tests/conformance/fixture.h"

namespace sluice::test {
namespace {

AcquireOptions with_id(const std::string& id) { return unheld().id(id); }

/// -1 if the cancel fails.
std::int64_t taken_back(const Limiter& limiter, const std::string& id) {
  const CallStatus status = limiter.cancel(id);
  return status.ok() ? status.changed() : -1;
}

TEST_P(Conformance, CancelReturnsAnAdmissionOnce) {
  for (const Rule& rule : each_algorithm(5, 1min)) {
    use_alone(rule);
    EXPECT_TRUE(passes());
    EXPECT_TRUE(limiter.acquire({}, {{"requests", 2}}, with_id("a")).allowed());
    EXPECT_EQ(taken_back(limiter, "a"), 1);
    EXPECT_EQ(taken_back(limiter, "a"), 0);
    const Decision copy = limiter.acquire({}, {{"requests", 2}}, with_id("a"));
    EXPECT_EQ(copy.reason(), Reason::cancelled);
    EXPECT_FALSE(copy.repeated());
    EXPECT_EQ(left(), 4);
  }
}

TEST_P(Conformance, CancelThatComesFirstStopsItsRequest) {
  use({Rule::concurrency("slots", 1), Rule::sliding_log("tries", 5, 1min).count(Count::attempts),
       Rule::fixed_window("guarded", 5, 1min).local_guard(5, 1min)});
  EXPECT_EQ(taken_back(limiter, "a"), 0);
  Decision late = limiter.acquire({}, {}, with_id("a"));
  EXPECT_EQ(late.reason(), Reason::cancelled);
  EXPECT_FALSE(late.ticket());
  EXPECT_EQ(std::tuple(left(0), left(1), left(2)), std::tuple(1, 5, 5));
  EXPECT_TRUE(limiter.acquire({}, {}, with_id("b")).allowed());
}

TEST_P(Conformance, CancelFreesSlotsAndEstimatesButNotAttempts) {
  use({Rule::concurrency("slots", 1), Rule::token_bucket("budget", 100, 1h).unit("tokens"),
       Rule::sliding_log("tries", 5, 1min).count(Count::attempts)});
  const std::string ticket = limiter.acquire({}, {{"tokens", 40}}, with_id("a")).ticket().detach();
  EXPECT_EQ(taken_back(Limiter(timed.store(), {}), "a"), 1);
  EXPECT_EQ(limiter.settle(ticket, {{"tokens", 70}}), TicketStatus::already_settled);
  EXPECT_EQ(std::tuple(left(0), left(1), left(2)), std::tuple(1, 100, 4));

  use_alone(Rule::sliding_log("tries", 5, 1min).count(Count::attempts));
  EXPECT_TRUE(limiter.acquire({}, {}, with_id("a")).allowed());
  EXPECT_EQ(taken_back(limiter, "a"), 0);
  EXPECT_EQ(left(), 4);
}

TEST_P(Conformance, CancelIsNoSuccess) {
  use({Rule::sliding_log("login", 5, 1min).count(Count::failures).clear_on_success()});
  EXPECT_EQ(limiter.settle(start(), {}, false), TicketStatus::ok);
  std::ignore = limiter.acquire({}, {}, with_id("a")).ticket().detach();
  EXPECT_EQ(taken_back(limiter, "a"), 1);
  EXPECT_EQ(left(), 4);
}

TEST_P(Conformance, CancelFindsAChargeThatFollowedABlock) {
  for (Rule rule : each_algorithm(2, 1h)) {
    use_alone(rule.block({1min}));
    EXPECT_EQ(passed_of(3), 2);
    at(1min);
    EXPECT_TRUE(limiter.acquire({}, {}, with_id("a")).allowed());
    EXPECT_EQ(taken_back(limiter, "a"), 1);
    EXPECT_EQ(left(), 2);
  }
}

TEST_P(Conformance, CancelLeavesASettlementAlone) {
  use({Rule::fixed_window("budget", 100, 1h).unit("tokens")});
  Decision first = limiter.acquire({}, {{"tokens", 40}}, with_id("a"));
  EXPECT_EQ(first.ticket().settle({{"tokens", 30}}), TicketStatus::ok);
  EXPECT_EQ(taken_back(limiter, "a"), 0);
  EXPECT_EQ(limiter.acquire({}, {{"tokens", 40}}, with_id("a")).reason(), Reason::cancelled);
  EXPECT_EQ(left(), 70);
}

TEST_P(Conformance, CancelNeverRefundsALaterWindow) {
  for (const Rule& rule : each_algorithm(5, 1min)) {
    use_alone(rule);
    EXPECT_TRUE(limiter.acquire({}, {}, with_id("a")).allowed());
    at(2min);
    EXPECT_EQ(passed_of(3), 3);
    EXPECT_TRUE(limiter.cancel("a").ok());
    EXPECT_EQ(left(), 2);
  }
}

TEST_P(Conformance, CancelRefundsTheShardThatWasCharged) {
  use({Rule::fixed_window("wide", 8, 1h).shards(4)});
  for (int i = 0; i < 8; ++i)
    EXPECT_TRUE(limiter.acquire({}, {}, with_id(std::to_string(i))).allowed());
  for (int i = 0; i < 5; ++i) EXPECT_EQ(taken_back(limiter, std::to_string(i)), 1);
  EXPECT_EQ(passed_of(8), 5);
}

TEST_P(Conformance, RacingCancelsAndCopiesLeaveNothingBehind) {
  use({Rule::fixed_window("r", 100, 1h)});
  EXPECT_EQ(passed_of(50), 50);
  for (int round = 0; round < 10; ++round) {
    const std::string id = std::to_string(round);
    std::vector<std::jthread> racers;
    for (int i = 0; i < 3; ++i) {
      racers.emplace_back([&] { std::ignore = limiter.acquire({}, {}, with_id(id)); });
      racers.emplace_back([&] { EXPECT_TRUE(limiter.cancel(id).ok()); });
    }
  }
  EXPECT_EQ(left(), 50);
}

TEST_P(Conformance, CancelWakesWaitersAndEndsTheWaitOfItsOwn) {
  use({Rule::fixed_window("r", 1, 1min).remember_denials(1min)});
  EXPECT_TRUE(limiter.acquire({}, {}, with_id("holder")).allowed());
  std::array<std::promise<Reason>, 2> answers;
  for (std::size_t i = 0; i < answers.size(); ++i) {
    limiter.acquire_async({}, {}, AcquireOptions().id("waiter" + std::to_string(i)).max_wait(2min),
                          [&, i](const Decision& got) { answers.at(i).set_value(got.reason()); });
  }
  EXPECT_FALSE(passes());
  EXPECT_EQ(taken_back(limiter, "waiter0"), 0);
  EXPECT_EQ(taken_back(limiter, "holder"), 1);
  std::future<Reason> last = answers[1].get_future();
  for (int i = 0; i < 5000 && last.wait_for(1ms) != std::future_status::ready; ++i)
    timed.advance(1ms);
  limiter.stop_waiting();
  EXPECT_EQ(answers[0].get_future().get(), Reason::cancelled);
  EXPECT_EQ(last.get(), Reason::ok);
}

TEST_P(Conformance, CancelRefusesABadId) {
  for (const std::string& id : {std::string(), std::string(10'000, 'x')}) {
    const CallStatus status = limiter.cancel(id);
    EXPECT_EQ(status.reason(), Reason::invalid_request);
    EXPECT_EQ(status.field(), "id");
  }
}

}  // namespace
}  // namespace sluice::test
