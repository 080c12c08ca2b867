// What release 0.1 stored in Redis must open, whole, in every later one.

#include <gmock/gmock.h>

#include "sluice/sluice.h"
#include "tests/compat/dump.h"
#include "tests/support/timed_store.h"

namespace sluice::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

class ReleasedState : public testing::TestWithParam<StoreKind> {
 protected:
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

  TimedStore timed{GetParam()};
  Limiter limiter{timed.store(), load_rules(released_file("0.1/rules.yaml"))};
  Attributes caller{{"user", "a:b"}, {"api_key", "k"}};
};

TEST_P(ReleasedState, CountersTicketsAndIdsCarryOn) {
  const Dump dump("0.1");
  dump.restore(timed.redis());
  const std::vector<std::string>& tickets = dump.tickets;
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

INSTANTIATE_TEST_SUITE_P(Redis, ReleasedState,
                         testing::Values(StoreKind::redis, StoreKind::module));

}  // namespace
}  // namespace sluice::test
