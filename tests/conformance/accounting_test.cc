#include "tests/conformance/fixture.h"

namespace sluice::test {
namespace {

using enum TicketStatus;

Cost tokens(std::int64_t amount) { return {{"tokens", amount}}; }

/// Those whose budget is a sum of costs. A leaky bucket's is a queue.
std::vector<Rule> each_budget(std::int64_t limit, std::chrono::milliseconds window) {
  std::vector<Rule> rules = each_algorithm(limit, window);
  rules.pop_back();
  for (Rule& rule : rules) rule.unit("tokens");
  return rules;
}

TEST_P(Conformance, DenialForASlotSpendsNoRate) {
  use({Rule::sliding_log("rate", 2, 1min), Rule::concurrency("slots", 1)});
  const std::string first = start();
  EXPECT_FALSE(passes());
  EXPECT_EQ(limiter.settle(first), ok);
  EXPECT_TRUE(passes());
}

TEST_P(Conformance, DeadHoldersSlotIsFreeAfterOneLease) {
  use({Rule::concurrency("slots", 1)});
  const std::string ticket = start();
  for (auto time = 0s; time < 30s; time += 5s) {
    at(time);
    EXPECT_EQ(ask().retry_after(), 30s - time);
  }
  at(30s);
  start();
  EXPECT_EQ(limiter.renew(ticket), lease_lost);
  EXPECT_EQ(limiter.settle(ticket), lease_lost);
  EXPECT_EQ(left(), 0);
}

TEST_P(Conformance, RenewedLeasesOutliveTheirFirstTerm) {
  use({Rule::concurrency("slots", 2).lease(60s)});
  const std::array tickets = {start(), start()};
  at(50s);
  for (const std::string& ticket : tickets) EXPECT_EQ(limiter.renew(ticket), ok);
  at(61s);
  EXPECT_EQ(ask().retry_after(), 49s);
}

TEST_P(Conformance, ManyLeasesExpireAtOnce) {
  use({Rule::concurrency("slots", 1000)});
  for (int i = 0; i < 700; ++i) start();
  at(10s);
  start(5);
  at(30s);
  EXPECT_EQ(left(), 995);
}

TEST_P(Conformance, DroppedTicketFreesSlotsAndKeepsTheEstimate) {
  use({Rule::concurrency("slots", 1), Rule::fixed_window("budget", 100, 1min).unit("tokens"),
       Rule::fixed_window("wins", 5, 1min).count(Count::successes)});
  EXPECT_TRUE(passes(tokens(40)));
  EXPECT_EQ(left(0), 1);
  EXPECT_EQ(left(1), 60);
  EXPECT_EQ(left(2), 4);
}

TEST_P(Conformance, EstimatesCannotOverrunTheBudget) {
  for (const Rule& rule : each_budget(100, 1min)) {
    use_alone(rule);
    const std::string first = start(tokens(40));
    start(tokens(40));
    for (int i = 0; i < 3; ++i) EXPECT_FALSE(passes(tokens(40)));
    EXPECT_EQ(limiter.settle(first, tokens(10)), ok);
    EXPECT_EQ(left(), 50);
  }
}

TEST_P(Conformance, TicketSettlesOnce) {
  for (const Rule& rule : each_budget(100, 1min)) {
    use_alone(rule);
    const std::string ticket = start(tokens(50));
    EXPECT_EQ(limiter.settle(ticket, tokens(30)), ok);
    EXPECT_EQ(limiter.settle(ticket, tokens(30)), already_settled);
    EXPECT_EQ(limiter.settle(ticket, tokens(90)), already_settled);
    EXPECT_EQ(limiter.renew(ticket), already_settled);
    EXPECT_EQ(left(), 70);
  }
}

TEST_P(Conformance, NoRefundIsLost) {
  for (Rule rule : each_algorithm(10, 1min)) {
    use_alone(rule.unit("tokens"));
    for (int i = 0; i < 9; ++i) EXPECT_EQ(limiter.settle(start(tokens(1)), tokens(0)), ok);
    EXPECT_TRUE(passes(tokens(1)));
    EXPECT_EQ(left(), 9);
  }
}

TEST_P(Conformance, LateRefundAddsNothingToALaterWindow) {
  for (const Rule& rule : each_budget(100, 10s)) {
    use_alone(rule);
    const std::string ticket = start(tokens(80));
    at(25s);
    EXPECT_TRUE(passes(tokens(100)));
    EXPECT_EQ(limiter.settle(ticket, tokens(0)), ok);
    EXPECT_EQ(left(), 0);
  }
}

TEST_P(Conformance, OverrunIsRecordedPastTheLimit) {
  for (const Rule& rule : each_budget(100, 10s)) {
    use_alone(rule);
    EXPECT_EQ(limiter.settle(start(tokens(10)), tokens(150)), ok);
    const Decision decision = ask(tokens(0));
    EXPECT_EQ(decision.reason(), Reason::over_limit);
    timed.advance(decision.retry_after());
    EXPECT_TRUE(passes(tokens(0)));
  }
}

TEST_P(Conformance, OverrunWithNoWindowLeftIsChargedNow) {
  for (const Rule& rule : each_budget(100, 10s)) {
    use_alone(rule);
    const std::string old = start(tokens(10));
    const std::string without_estimate = start();
    at(25s);
    EXPECT_EQ(limiter.settle(old, tokens(40)), ok);
    EXPECT_EQ(limiter.settle(without_estimate, tokens(5)), ok);
    EXPECT_EQ(left(), 65);
  }
}

TEST_P(Conformance, RefundGoesToItsOwnLogEntry) {
  use({Rule::sliding_log("r", 100, 10s).unit("tokens")});
  std::vector<std::string> tickets;
  for (auto time = 0s; time < 5s; ++time) {
    at(time);
    tickets.push_back(start(tokens(20)));
  }
  EXPECT_EQ(limiter.settle(tickets[2], tokens(5)), ok);
  at(11s);
  EXPECT_EQ(left(), 55);
  at(12s);
  EXPECT_EQ(left(), 60);
}

TEST_P(Conformance, OnlyTheLastTurnOfAQueueIsReturned) {
  use({Rule::leaky_bucket("r", 100, 1s).queue(1000).unit("tokens")});
  const std::array tickets = {start(tokens(50)), start(tokens(50))};
  EXPECT_EQ(limiter.settle(tickets[0], tokens(10)), ok);
  EXPECT_EQ(limiter.peek({}, tokens(1)).wait(), 1s);
  EXPECT_EQ(limiter.settle(tickets[1], tokens(10)), ok);
  EXPECT_EQ(limiter.peek({}, tokens(1)).wait(), 600ms);
}

TEST_P(Conformance, SeveralUnitsSettleTogether) {
  use({Rule::fixed_window("in", 100, 1min).unit("input"),
       Rule::token_bucket("out", 100, 1min).unit("output"),
       Rule::sliding_log("money", 100, 1min).unit("cents"), Rule::fixed_window("calls", 5, 1min)});
  const std::string ticket = start({{"input", 50}, {"output", 50}, {"cents", 50}});
  EXPECT_EQ(limiter.settle(ticket, {{"input", 20}, {"output", 70}}), ok);
  EXPECT_THAT((std::array{left(0), left(1), left(2), left(3)}),
              testing::ElementsAre(80, 30, 50, 4));
}

TEST_P(Conformance, SuccessesAreHeldAndReturnedOnFailure) {
  use({Rule::sliding_window("wins", 2, 1min).count(Count::successes),
       Rule::fixed_window("all", 9, 1min)});
  const std::array tickets = {start(), start()};
  EXPECT_FALSE(passes());
  EXPECT_EQ(limiter.settle(tickets[0], {}, false), ok);
  EXPECT_EQ(limiter.settle(tickets[1], {}, true), ok);
  EXPECT_EQ(left(0), 1);
  EXPECT_EQ(left(1), 7);
}

TEST_P(Conformance, TicketSurvivesAChangeOfRules) {
  use({Rule::token_bucket("budget", 100, 1min).unit("tokens"), Rule::concurrency("gone", 1)});
  const std::string ticket = start(tokens(50));
  use({Rule::fixed_window("new", 1, 1s), Rule::token_bucket("budget", 200, 1min).unit("tokens")});
  EXPECT_EQ(limiter.settle(ticket, tokens(20)), ok);
  EXPECT_EQ(left(1), 180);
  use({Rule::concurrency("gone", 1)});
  EXPECT_EQ(left(), 1);
}

TEST_P(Conformance, AlteredTicketsAreUnknown) {
  use({Rule::fixed_window("budget", 100, CalendarUnit::month).timezone("Asia/Tokyo").unit("tokens"),
       Rule::sliding_window("parts", 100, 1min)});
  const std::string ticket = start(tokens(50));
  for (std::size_t i = 0; i + 1 < ticket.size(); ++i) {
    std::string altered = ticket;
    altered[i] = altered[i] == 'A' ? '_' : 'A';
    EXPECT_EQ(limiter.settle(altered, tokens(0)), unknown) << i;
    EXPECT_EQ(limiter.renew(ticket.substr(0, i)), unknown) << i;
  }
  EXPECT_EQ(limiter.settle("not a ticket"), unknown);
  EXPECT_EQ(limiter.settle(ticket, tokens(-1)), invalid_cost);
  EXPECT_EQ(left(), 50);
  EXPECT_NE(start(tokens(50)), ticket);
}

TEST_P(Conformance, PlainRequestsHaveNoTicket) {
  use({Rule::fixed_window("r", 5, 1min)});
  Decision decision = ask();
  EXPECT_FALSE(decision.ticket());
  EXPECT_EQ(decision.ticket().settle(), ok);
}

TEST_P(Conformance, RepeatedIdGetsTheFirstDecision) {
  for (const Rule& rule : each_algorithm(5, 1min)) {
    timed.clear();
    use({rule, Rule::concurrency("slots", 3)});
    Decision first = limiter.acquire({{"a", "1"}, {"b", "2"}}, {}, unheld().id("x"));
    const std::string ticket = first.ticket().detach();
    start();
    use({Rule::concurrency("other rules", 9)});
    Decision again = limiter.acquire({{"b", "2"}, {"a", "1"}}, 1, unheld().id("x"));
    EXPECT_TRUE(again.allowed() && again.repeated() && !first.repeated());
    EXPECT_EQ(again.ticket().detach(), ticket);
    ASSERT_EQ(again.limits().size(), 2U);
    EXPECT_EQ(again.limits()[0].remaining(), 4);
    EXPECT_EQ(again.limits()[0].reset_after(), first.limits()[0].reset_after());
    use({rule, Rule::concurrency("slots", 3)});
    EXPECT_EQ(left(0), 3);
    EXPECT_EQ(left(1), 1);
  }
}

TEST_P(Conformance, IdWithAnotherRequestIsAConflict) {
  use({Rule::fixed_window("r", 5, 1min)});
  EXPECT_TRUE(limiter.acquire({{"a", "1"}}, 1, unheld().id("x")).allowed());
  EXPECT_EQ(limiter.acquire({{"a", "2"}}, 1, unheld().id("x")).reason(), Reason::id_conflict);
  EXPECT_EQ(limiter.acquire({{"a", "1"}}, 2, unheld().id("x")).reason(), Reason::id_conflict);
  EXPECT_EQ(left(), 4);
}

TEST_P(Conformance, DeniedIdMayTryAgain) {
  use({Rule::fixed_window("r", 1, 1s)});
  EXPECT_TRUE(passes());
  EXPECT_FALSE(limiter.acquire({}, {}, unheld().id("x")).allowed());
  at(1s);
  const Decision decision = limiter.acquire({}, {}, unheld().id("x"));
  EXPECT_TRUE(decision.allowed() && !decision.repeated());
}

TEST_P(Conformance, RepeatedIdWaitsOnlyForWhatIsLeftOfItsTurn) {
  use({Rule::leaky_bucket("r", 1, 1s).queue(5)});
  EXPECT_TRUE(passes());
  EXPECT_EQ(limiter.acquire({}, {}, unheld().id("x")).wait(), 1s);
  at(400ms);
  EXPECT_EQ(limiter.acquire({}, {}, unheld().id("x")).wait(), 600ms);
}

}  // namespace
}  // namespace sluice::test
