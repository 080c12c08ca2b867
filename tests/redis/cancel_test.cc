#include <thread>

#include "store/receipt.h"
#include "store/redis/protocol/stored_state.h"
#include "support/bytes.h"
#include "tests/redis/helpers.h"
#include "tests/support/fault_proxy.h"

namespace sluice::test {
namespace {

Attributes on_two_primaries() { return {{"user", value_on(0)}, {"team", value_on(1)}}; }

Reason reason_for_id(const Limiter& limiter, const std::string& id) {
  Decision decision = limiter.acquire(on_two_primaries(), {}, unheld().id(id));
  std::ignore = decision.ticket().detach();
  return decision.reason();
}

void expect_races_to_leave_nothing(const Store& store, const Store& other_store, Rule rule) {
  const std::vector<Rule> rules = {rule.key({"user"}),
                                   steady_rule(100, "for " + rule.name()).key({"team"})};
  const std::array limiters = {Limiter(store, rules), Limiter(other_store, rules)};
  Decision other = limiters[0].acquire(on_two_primaries(), {{"requests", 20}});
  for (int round = 0; round < 10; ++round) {
    const std::string id = rule.name() + std::to_string(round);
    if (round % 2 == 0) {
      EXPECT_EQ(reason_for_id(limiters[0], id), Reason::ok);
    }
    std::vector<std::jthread> racers;
    for (const Limiter& limiter : limiters) {
      racers.emplace_back([&] { reason_for_id(limiter, id); });
      racers.emplace_back([&] { EXPECT_TRUE(limiter.cancel(id).ok()); });
    }
    racers.clear();
    EXPECT_EQ(reason_for_id(limiters[1], id), Reason::cancelled);
  }
  for (const std::size_t place : {0U, 1U}) {
    eventually([&] { return exact_left(limiters[0], on_two_primaries(), place) >= 80; });
    EXPECT_EQ(exact_left(limiters[0], on_two_primaries(), place), 80) << rule.name();
  }
}

void expect_cancels_to_find_the_charges(const Store& store) {
  for (Rule rule : each_algorithm(10, std::chrono::days(366))) {
    const std::string id = rule.name();
    const Limiter limiter(store,
                          {rule.key({"user"}), steady_rule(4, id + "s").key({"team"}).shards(2)});
    EXPECT_EQ(limiter.cancel("early " + id).changed(), 0);
    EXPECT_EQ(reason_for_id(limiter, "early " + id), Reason::cancelled);
    EXPECT_EQ(reason_for_id(limiter, "kept " + id), Reason::ok);
    EXPECT_EQ(reason_for_id(limiter, id), Reason::ok);
    EXPECT_EQ(limiter.cancel(id).changed(), 1);
    EXPECT_EQ(limiter.cancel(id).changed(), 0);
    const Decision all_shards = limiter.peek(on_two_primaries(), {{"requests", 4}});
    for (const LimitStatus& limit : all_shards.limits()) EXPECT_EQ(limit.used(), 1) << limit.name();
  }
}

void expect_later_charges_to_stay(const Store& store) {
  const Limiter brief(store, {Rule::fixed_window("brief", 5, 50ms).key({"user"})});
  EXPECT_EQ(reason_for_id(brief, "old"), Reason::ok);
  std::this_thread::sleep_for(50ms);
  const Decision later = brief.acquire(on_two_primaries());
  EXPECT_TRUE(brief.cancel("old").ok());
  const LimitStatus after = brief.peek(on_two_primaries()).limits().at(0);
  EXPECT_TRUE(after.used() == 1 || after.reset_after() == 0us);

  const Limiter budget(store, {steady_rule(100).key({"user"}).unit("tokens")});
  Decision call = budget.acquire(on_two_primaries(), {{"tokens", 40}}, unheld().id("settled"));
  EXPECT_EQ(call.ticket().settle({{"tokens", 30}}), TicketStatus::ok);
  EXPECT_EQ(budget.cancel("settled").changed(), 0);
  EXPECT_EQ(exact_left(budget, on_two_primaries()), 70);
}

void expect_a_repeat_to_keep_used(const Store& store) {
  const Limiter limiter(store,
                        {steady_rule(1, "tries").key({"user"}).count(Count::attempts).shadow()});
  for (int i = 0; i < 3; ++i) {
    const Decision decision =
        limiter.acquire(on_two_primaries(), {{"requests", 5}}, unheld().id("over"));
    EXPECT_EQ(decision.limits().at(0).used(), 5);
  }
}

// One test, since a Cluster is slow to start.
TEST(Cancel, OnACluster) {
  const RedisCluster cluster;
  const Store store = Store::redis(cluster.url(), patient());
  const Store other = Store::redis(cluster.url(), patient());
  expect_cancels_to_find_the_charges(store);
  expect_later_charges_to_stay(store);
  expect_a_repeat_to_keep_used(store);
  expect_races_to_leave_nothing(store, other, steady_rule(100, "plain"));
  expect_races_to_leave_nothing(store, other, Rule::concurrency("slots", 100));
}

TEST(Cancel, SurvivesALostReply) {
  RedisServer redis;
  FaultProxy proxy(redis.port());
  const Limiter limiter(Store::redis(proxy.url(), patient()), {steady_rule(10)});
  EXPECT_EQ(reason_for_id(limiter, "kept"), Reason::ok);
  EXPECT_EQ(reason_for_id(limiter, "a"), Reason::ok);
  proxy.lose_reply_to("#refund:");
  eventually([&] { return limiter.cancel("a").ok(); });
  EXPECT_TRUE(proxy.reply_was_lost());
  EXPECT_EQ(exact_left(limiter), 9);
}

TEST(Cancel, FreesASlotDuringAnOutage) {
  RedisServer redis;
  Log log;
  const Limiter limiter(Store::redis(redis.url(), log.options()), {Rule::concurrency("slots", 2)},
                        LimiterOptions().local_share(0.5));
  redis.kill();
  for (int copy = 0; copy < 2; ++copy) {
    Decision decision = limiter.acquire(on_two_primaries(), {}, unheld().id("a"));
    EXPECT_EQ(decision.limits().at(0).used(), 1);
    EXPECT_NE(decision.ticket().detach(), "");
  }
  EXPECT_EQ(reason_for_id(limiter, "b"), Reason::over_limit);

  const CallStatus status = limiter.cancel("a");
  EXPECT_EQ(status.reason(), Reason::store_unavailable);
  EXPECT_EQ(status.changed(), 1);
  EXPECT_EQ(limiter.cancel("early").changed(), 0);
  EXPECT_EQ(reason_for_id(limiter, "a"), Reason::cancelled);
  EXPECT_EQ(reason_for_id(limiter, "early"), Reason::cancelled);
  EXPECT_EQ(reason_for_id(limiter, "b"), Reason::ok);

  redis.start();
  EXPECT_EQ(exact_left(limiter), 1);
  for (const char* id : {"a", "b"}) EXPECT_TRUE(limiter.cancel(id).ok());
  const Limiter other(Store::redis(redis.url(), patient()), {Rule::concurrency("slots", 2)});
  EXPECT_EQ(reason_for_id(other, "a"), Reason::cancelled);
  eventually([&] { return exact_left(other) == 2; });
  EXPECT_EQ(exact_left(other), 2);
}

TEST(Cancel, MarksEndTheRecordAsAViewThatRelease01Skips) {
  const detail::Check check{.key = "{abc}r", .claim = {.quota = {.limit = 1, .window = 1000}}};
  detail::Admission admission{.request_digest = "digest",
                              .receipt = detail::write_receipt({check}),
                              .outcomes = {detail::Outcome{.mark = {.at = 77, .serial = 3}}}};
  const std::string old_note = write_admission(admission, 1000);
  admission.has_marks = true;
  const std::string record =
      "\x1A" + write_admission(admission, 1000) + detail::ByteWriter().integer(1234, 7).take();

  detail::ByteReader rest(record);
  EXPECT_EQ(rest.take(1 + std::ssize(old_note)).substr(1), old_note);
  EXPECT_EQ(rest.integer(7), 1000);
  rest.take(rest.integer(3));
  EXPECT_TRUE(rest.finished());

  const auto read = detail::read_admission(record);
  ASSERT_NE(read, nullptr);
  EXPECT_EQ(read->time, 1234);
  EXPECT_EQ(read->outcomes.at(0).mark, admission.outcomes[0].mark);
}

}  // namespace
}  // namespace sluice::test
