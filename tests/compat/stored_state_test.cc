// What a release stored in Redis must open, whole, in every later one.

#include <absl/strings/escaping.h>
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <fstream>
#include <sstream>

#include "sluice/sluice.h"
#include "tests/support/timed_store.h"

namespace sluice::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

class ReleasedState : public testing::TestWithParam<StoreKind> {
 protected:
  static std::string file(const std::string& name) {
    return SLUICE_SOURCE "/tests/compat/0.1/" + name;
  }

  Decision acquire(const std::string& id) {
    return limiter.acquire(caller, {{"requests", 2}, {"tokens", 10}},
                           AcquireOptions().id(id).hold(false));
  }

  std::vector<std::int64_t> used() {
    std::vector<std::int64_t> amounts;
    for (const Decision decision = limiter.peek(caller);
         const LimitStatus& limit : decision.limits())
      amounts.push_back(100 - limit.remaining());
    return amounts;
  }

  /// Each line is a command whose last word is in hex, or a ticket. Returns the tickets.
  std::vector<std::string> restore() {
    std::vector<std::string> tickets;
    std::ifstream dump(file("redis.txt"));
    for (std::string line; std::getline(dump, line);) {
      std::istringstream text(line);
      Arguments words(std::istream_iterator<std::string>(text), {});
      if (words.front() == "ticket") {
        tickets.push_back(words.back());
        continue;
      }
      words.back() = absl::HexStringToBytes(words.back());
      timed.redis().call(words);
    }
    return tickets;
  }

  TimedStore timed{GetParam()};
  Limiter limiter{timed.store(), load_rules(file("rules.yaml"))};
  Attributes caller{{"user", "a:b"}, {"api_key", "k"}};
};

TEST_P(ReleasedState, CountersTicketsAndIdsCarryOn) {
  const std::vector<std::string> tickets = restore();
  timed.advance(5s);
  EXPECT_THAT(used(), ElementsAre(4, 4, 4, 17, 17, 4, 4, 4, 2));
  EXPECT_EQ(limiter.settle(tickets.at(0)), TicketStatus::already_settled);
  Decision repeat = acquire("open");
  EXPECT_TRUE(repeat.repeated());
  EXPECT_EQ(repeat.ticket().detach(), tickets.at(1));
  EXPECT_EQ(limiter.settle(tickets.at(1), {{"tokens", 1}}), TicketStatus::ok);
  EXPECT_THAT(used(), ElementsAre(4, 4, 4, 8, 8, 4, 4, 4, 0));
  timed.advance(56s);
  EXPECT_THAT(used(), ElementsAre(0, 0, 4, 1, 1, 4, 4, 4, 0));
}

// Prints a dump for a release that changes the format. Those of earlier releases stay as they are.
TEST_P(ReleasedState, DISABLED_PrintDump) {
  const std::string settled = acquire("settled").ticket().detach();
  timed.advance(2s);
  fmt::print("ticket {}\nticket {}\n", settled, acquire("open").ticket().detach());
  ASSERT_EQ(limiter.settle(settled, {{"tokens", 7}}), TicketStatus::ok);
  RedisServer& redis = timed.redis();
  for (const std::string& key : redis.keys()) {
    if (redis.call({"TYPE", key}) == "string") {
      fmt::print("SET {} {}\n", key, absl::BytesToHexString(redis.call({"GET", key})));
      continue;
    }
    const Arguments members = redis.list({"ZRANGE", key, "0", "-1", "WITHSCORES"});
    for (std::size_t i = 0; i < members.size(); i += 2)
      fmt::print("ZADD {} {} {}\n", key, members[i + 1], absl::BytesToHexString(members[i]));
  }
}

INSTANTIATE_TEST_SUITE_P(Redis, ReleasedState,
                         testing::Values(StoreKind::redis, StoreKind::module));

}  // namespace
}  // namespace sluice::test
