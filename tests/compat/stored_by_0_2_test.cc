// What release 0.2 stored in Redis must open, whole, in every later one.

#include <gmock/gmock.h>

#include <algorithm>
#include <map>

#include "server/envoy/plan.h"
#include "sluice/sluice.h"
#include "store/upkeep/upkeep.h"
#include "support/access.h"
#include "support/blocking.h"
#include "tests/compat/dump.h"
#include "tests/support/timed_store.h"

namespace sluice::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::Pair;

/// The calls that the dump records, which the tests repeat or follow up.
class CallsOfRelease02 : public testing::TestWithParam<StoreKind> {
 protected:
  /// In the dump's order.
  enum class Held : std::uint8_t { settled, open, shard, login, month, tier, share, slot, outage };

  Decision acquire(const Attributes& attributes, const Cost& cost, const std::string& id) {
    return limiter.acquire(attributes, cost, AcquireOptions().id(id).hold(false));
  }
  Decision use_every_algorithm(const std::string& id) {
    return acquire(caller, {{"requests", 2}, {"tokens", 10}}, id);
  }
  /// For a descriptor of Envoy's with its own limit of 5 an hour. Returns what is left.
  std::int64_t acquire_as_envoy() {
    server::Descriptor descriptor;
    descriptor.entries = {{"client", "c"}};
    descriptor.limit = server::EnvoyLimit{.requests_per_unit = 5, .unit = server::EnvoyUnit::hour};
    server::EnvoyRequest request;
    request.domain = "edge";
    request.descriptors = {descriptor};
    server::EnvoyDomains domains;
    domains.by_name.try_emplace("edge");
    const detail::ServerApi api(limiter);
    const auto decision = detail::wait_for<Decision>([&](auto done) {
      api.acquire(make_plan(request, domains, {}, api.amendments(), false).charges, {},
                  detail::ServerApi::Settles::no, done);
    });
    return decision.limits().at(0).remaining();
  }
  static Attributes member(const std::string& team) { return {{"model", "m"}, {"team", team}}; }

  TimedStore timed{GetParam()};
  Limiter limiter{timed.store(), load_rules(released_file("0.2/rules.yaml"))};
  Attributes caller{{"user", "a:b"}, {"api_key", "k"}};
  Attributes page{{"path", "/pages/1"}};
  Attributes tenant{{"tenant", "t"}};
  Attributes pool{{"pool", "p"}};
  Attributes outage{{"org", "outage"}};
  Attributes org{{"org", "o"}};
  Attributes locked_out{{"email", "Ann@example.com"}};
  Attributes mistyping{{"email", "bob@example.com"}};
  Attributes customer{{"customer", "acme"}, {"quota", "500"}, {"since", "2025-01-31"}};
  Attributes pro{{"account", "pro"}, {"tier", "pro"}};
  Attributes lasting{{"account", "lasting"}};
  Attributes trial{{"account", "trial"}};
  Attributes removed{{"account", "removed"}};
  Attributes banned_address{{"ip", "198.51.100.9"}};
  Attributes banned_key{{"api_key", "leaked"}};
  Attributes region{{"region", "east"}};
  Attributes gpu{{"gpu", "g"}};
};

// A later release starts its own dump from a copy of this. That of 0.2 stays as it is.
TEST_P(CallsOfRelease02, DISABLED_PrintDump) {
  const auto ticket_of = [](Decision decision) { return decision.ticket().detach(); };
  const std::string settled = ticket_of(use_every_algorithm("settled"));
  const std::string throttled = ticket_of(limiter.acquire(region));
  for (int i = 0; i < 2; ++i) ASSERT_TRUE(limiter.acquire(locked_out).allowed());
  ASSERT_EQ(limiter.acquire(locked_out).reason(), Reason::blocked);
  ASSERT_TRUE(limiter.acquire(mistyping).allowed());
  for (int i = 0; i < 9; ++i) ASSERT_TRUE(limiter.acquire(tenant).allowed());
  ASSERT_TRUE(limiter.acquire(org, {{"money", 1'250'000}}).allowed());
  ASSERT_TRUE(acquire(page, 3, "kept").allowed());
  ASSERT_TRUE(acquire(page, 5, "cancelled").allowed());
  ASSERT_EQ(limiter.cancel("cancelled").changed(), 1);
  ASSERT_TRUE(limiter.cancel("early").ok());
  ASSERT_TRUE(limiter.set_overrides({{"plan", removed, 70}}).ok());
  ASSERT_TRUE(limiter
                  .set_overrides({StoredOverride("plan", lasting, 20).burst(30),
                                  StoredOverride("plan", trial, 50).lifetime(1h),
                                  StoredOverride("plan", removed, std::nullopt)})
                  .ok());
  ASSERT_TRUE(
      limiter.set_bans({Ban(banned_address).note("abuse"), Ban(banned_key).lifetime(1h)}).ok());
  ASSERT_TRUE(limiter.credit("monthly", customer, 50, "invoice").ok());
  ASSERT_TRUE(limiter.acquire(customer, 200).allowed());

  ASSERT_EQ(acquire_as_envoy(), 4);

  timed.advance(2s);
  std::vector<std::string> tickets{
      settled, ticket_of(use_every_algorithm("open")), ticket_of(limiter.acquire(pool)),
      ticket_of(limiter.acquire(mistyping)),
      // The budget is there for its ticket, which the month alone would not give.
      ticket_of(limiter.acquire(Attributes(customer).set("org", "other"), 10)),
      ticket_of(limiter.acquire(pro, {{"tokens", 60}})),
      ticket_of(acquire(member("search"), {{"tokens", 100}}, "share")),
      ticket_of(limiter.acquire(gpu, 2))};
  ASSERT_TRUE(limiter.acquire(member("batch"), {{"tokens", 500}}).allowed());
  ASSERT_FALSE(limiter.acquire(member("search"), {{"tokens", 600}}).allowed());
  ASSERT_EQ(limiter.settle(settled, {{"tokens", 7}}), TicketStatus::ok);
  ASSERT_EQ(limiter.settle_throttled(throttled, 30s), TicketStatus::ok);

  timed.redis().call({"CONFIG", "SET", "maxmemory", "1"});
  Decision degraded = limiter.acquire(outage, {{"money", 900}});
  ASSERT_TRUE(degraded.degraded());
  tickets.push_back(degraded.ticket().detach());
  timed.redis().call({"CONFIG", "SET", "maxmemory", "0"});
  ASSERT_TRUE(eventually([&] {
    const Decision seen = limiter.peek(outage);
    return !seen.degraded() && seen.limits().at(0).used() == 900;
  }));
  print_dump(timed.redis(), tickets);
}

class StoredByRelease02 : public CallsOfRelease02 {
 protected:
  StoredByRelease02() { move_to(5s); }

  void restore() {
    dump.restore(timed.redis());
    catch_up();
  }
  /// Does at once what an instance does every 400 ms.
  void catch_up() {
    detail::Follower& follower = detail::Access::impl(timed.store())->upkeep()->follower();
    detail::wait_for<bool>([&](auto done) { follower.refresh([done] { done(true); }); });
  }
  void move_to(std::chrono::seconds since_start) { timed.set(TimedStore::kStart + since_start); }

  [[nodiscard]] const std::string& ticket(Held which) const {
    return dump.tickets.at(static_cast<std::size_t>(which));
  }
  LimitStatus status(const Attributes& attributes) {
    return limiter.peek(attributes).limits().at(0);
  }
  std::vector<std::int64_t> used_by_caller() {
    std::vector<std::int64_t> amounts;
    for (const Decision decision = limiter.peek(caller);
         const LimitStatus& limit : decision.limits())
      amounts.push_back(limit.used());
    return amounts;
  }
  /// Of 20 requests, which keep their slots.
  int admissions(const Attributes& attributes) {
    int admitted = 0;
    for (int i = 0; i < 20; ++i) {
      decisions.push_back(limiter.acquire(attributes));
      admitted += decisions.back().allowed() ? 1 : 0;
    }
    return admitted;
  }
  std::vector<KeyUsage> keys_of(const std::string& rule) {
    std::vector<KeyUsage> keys;
    std::string cursor;
    do {
      const Page<KeyUsage> part = limiter.usage(rule, 0, cursor);
      keys.insert(keys.end(), part.items().begin(), part.items().end());
      cursor = part.cursor();
    } while (!cursor.empty());
    return keys;
  }
  /// The limit and the amount used, by the value of `attribute`, where that is listed.
  auto usage(const std::string& rule, const std::string& attribute) {
    std::map<std::string, std::pair<std::int64_t, std::int64_t>> found;
    for (const KeyUsage& key : keys_of(rule)) {
      if (const auto value = key.attributes().find(attribute))
        found[std::string(*value)] = {key.limit(), key.used()};
    }
    return found;
  }

  Dump dump{"0.2"};
  std::vector<Decision> decisions;
};

TEST_P(StoredByRelease02, CountersTicketsAndIdsCarryOn) {
  restore();
  // Two calls of 2 requests and 10 tokens, of which the first was settled at 7.
  EXPECT_THAT(used_by_caller(), ElementsAre(4, 4, 4, 7 + 10, 7 + 10, 4, 4, 4, 2));
  EXPECT_EQ(limiter.settle(ticket(Held::settled)), TicketStatus::already_settled);
  EXPECT_EQ(use_every_algorithm("settled").ticket().detach(), ticket(Held::settled));
  Decision repeat = use_every_algorithm("open");
  EXPECT_TRUE(repeat.repeated());
  EXPECT_EQ(repeat.limits().at(3).remaining(), 100 - 10 - 10);
  EXPECT_EQ(repeat.ticket().detach(), ticket(Held::open));
  EXPECT_EQ(limiter.renew(ticket(Held::open)), TicketStatus::ok);
  EXPECT_EQ(limiter.settle(ticket(Held::open), {{"tokens", 1}}), TicketStatus::ok);
  EXPECT_THAT(used_by_caller(), ElementsAre(4, 4, 4, 7 + 1, 7 + 1, 4, 4, 4, 0));
  move_to(61s);
  EXPECT_THAT(used_by_caller(), ElementsAre(0, 0, 4, 1, 1, 4, 4, 4, 0));
  EXPECT_EQ(status(org).remaining(), 5'000'000 - 1'250'000);
}

TEST_P(StoredByRelease02, CancelledIdsStayCancelledAndOthersCanBe) {
  restore();
  EXPECT_EQ(acquire(page, 5, "cancelled").reason(), Reason::cancelled);
  EXPECT_EQ(acquire(page, 1, "early").reason(), Reason::cancelled);
  EXPECT_EQ(acquire(page, 4, "kept").reason(), Reason::id_conflict);
  EXPECT_EQ(limiter.cancel("cancelled").changed(), 0);
  EXPECT_EQ(status(page).used(), 3);
  EXPECT_EQ(limiter.cancel("kept").changed(), 1);
  EXPECT_EQ(status(page).used(), 0);
}

TEST_P(StoredByRelease02, AWindowOfEnvoysCarriesOn) {
  restore();
  EXPECT_EQ(acquire_as_envoy(), 5 - 1 - 1);
}

TEST_P(StoredByRelease02, WhatAnOutageAdmittedCanBeSettled) {
  restore();
  EXPECT_EQ(status(outage).used(), 900);
  EXPECT_EQ(limiter.settle(ticket(Held::outage), {{"money", 400}}), TicketStatus::ok);
  EXPECT_EQ(status(outage).used(), 400);
}

TEST_P(StoredByRelease02, ShardsAdmitOnlyWhatWasLeft) {
  restore();
  EXPECT_EQ(admissions(tenant), 12 - 9);
  EXPECT_EQ(admissions(pool), 4 - 1);
  EXPECT_EQ(limiter.settle(ticket(Held::shard)), TicketStatus::ok);
  move_to(7s);
  EXPECT_EQ(admissions(pool), 1);
}

TEST_P(StoredByRelease02, ABlockEndsOnTimeAndTheNextIsLonger) {
  restore();
  const Decision denial = limiter.acquire({{"email", "ANN@example.com"}});
  EXPECT_EQ(denial.reason(), Reason::blocked);
  EXPECT_EQ(denial.retry_after(), 1min - 5s);
  move_to(1min);
  EXPECT_EQ(admissions(locked_out), 2);
  EXPECT_EQ(limiter.acquire(locked_out).retry_after(), 1h);
}

TEST_P(StoredByRelease02, ASuccessClearsEarlierFailures) {
  restore();
  EXPECT_EQ(status(mistyping).used(), 2);
  EXPECT_EQ(limiter.settle(ticket(Held::login)), TicketStatus::ok);
  EXPECT_EQ(status(mistyping).used(), 0);
}

TEST_P(StoredByRelease02, AnAnchoredMonthKeepsItsLimitAndCreditUntilItEnds) {
  restore();
  // The list has no request to take the quota from, only the note beside the counter.
  EXPECT_THAT(usage("monthly", "customer"), ElementsAre(Pair("acme", Pair(500 + 50, 200 + 10))));
  EXPECT_EQ(limiter.credit("monthly", customer, 50, "invoice").changed(), 0);
  EXPECT_EQ(limiter.credit("monthly", customer, 51, "invoice").reason(), Reason::id_conflict);
  EXPECT_EQ(limiter.settle(ticket(Held::month), {{"requests", 4}}), TicketStatus::ok);
  EXPECT_EQ(status(customer).remaining(), 500 + 50 - 200 - 4);
  const std::chrono::days until_january_31(31 - 5);
  EXPECT_EQ(status(customer).reset_after(), until_january_31 - 5s);
  move_to(until_january_31);
  EXPECT_EQ(status(customer).remaining(), 500);
}

TEST_P(StoredByRelease02, ATicketIsSettledUnderItsOverrideInTheFile) {
  restore();
  EXPECT_EQ(limiter.settle(ticket(Held::tier), {{"tokens", 40}}), TicketStatus::ok);
  EXPECT_EQ(status(pro).remaining(), 100 - 40);
}

TEST_P(StoredByRelease02, OverridesHoldUntilTheyEnd) {
  restore();
  const Page<StoredOverride> listed = limiter.overrides();
  std::map<std::string, StoredOverride> by_account;
  for (const StoredOverride& item : listed.items())
    by_account.emplace(item.attributes().find("account").value_or(""), item);
  EXPECT_EQ(by_account.size(), 2);
  EXPECT_EQ(by_account.at("lasting").rule(), "plan");
  EXPECT_EQ(by_account.at("trial").lifetime(), 1h - 5s);
  EXPECT_EQ(status(trial).limit(), 50);
  EXPECT_EQ(status(removed).limit(), 10);
  move_to(1h);
  EXPECT_EQ(status(trial).limit(), 10);
  EXPECT_EQ(status(lasting).limit(), 20);
  EXPECT_EQ(status(lasting).remaining(), 30);
}

TEST_P(StoredByRelease02, BansHoldUntilTheyEnd) {
  restore();
  EXPECT_EQ(limiter.acquire(banned_key).retry_after(), 1h - 5s);
  move_to(1h);
  EXPECT_TRUE(limiter.acquire(banned_key).allowed());
  EXPECT_EQ(limiter.acquire(banned_address).reason(), Reason::blocked);
  const Page<Ban> listed = limiter.bans();
  ASSERT_EQ(listed.items().size(), 1);
  EXPECT_EQ(listed.items()[0].note(), "abuse");
}

TEST_P(StoredByRelease02, LaterChangesDeleteWhatHasEnded) {
  restore();
  move_to(std::chrono::days(40));
  ASSERT_TRUE(limiter.set_overrides({{"plan", lasting, 21}}).ok());
  ASSERT_TRUE(limiter.set_bans({Ban(banned_address)}).ok());
  ASSERT_TRUE(limiter.credit("monthly", {{"customer", "new"}}, 1, "invoice").ok());
  for (const std::string table : {"overrides", "bans", "credits"})
    EXPECT_EQ(timed.redis().call({"ZCARD", "sluice:1:{all}" + table}), "1") << table;
}

TEST_P(StoredByRelease02, ANewInstanceNeedsOnlyTheTables) {
  restore();
  ASSERT_EQ(timed.redis().call({"DEL", "sluice:1:{all}journal"}), "1");
  const Limiter started(timed.script_store(), load_rules(released_file("0.2/rules.yaml")));
  EXPECT_EQ(started.peek(lasting).limits().at(0).limit(), 20);
  EXPECT_EQ(started.peek(customer).limits().at(0).limit(), 500 + 50);
  EXPECT_EQ(started.peek(banned_address).reason(), Reason::blocked);
}

TEST_P(StoredByRelease02, ARunningInstanceNeedsOnlyTheJournal) {
  for (const Arguments& command : dump.commands) {
    if (command.at(1) != "sluice:1:{all}journal") continue;
    timed.redis().call(command);
    catch_up();
  }
  EXPECT_EQ(status(lasting).limit(), 20);
  EXPECT_EQ(status(removed).limit(), 10);
  EXPECT_EQ(status(customer).limit(), 500 + 50);
  EXPECT_EQ(limiter.peek(banned_address).reason(), Reason::blocked);
}

TEST_P(StoredByRelease02, MembersKeepTheirSharesAndTheirPlaceInLine) {
  restore();
  EXPECT_THAT(usage("shared", "team"),
              ElementsAre(Pair("batch", Pair(250, 500)), Pair("search", Pair(750, 100))));
  // 400 are free, but search has had less and waits for 600.
  EXPECT_FALSE(limiter.acquire(member("batch"), {{"tokens", 1}}).allowed());
  Decision repeat = acquire(member("search"), {{"tokens", 100}}, "share");
  EXPECT_EQ(repeat.ticket().detach(), ticket(Held::share));
  EXPECT_EQ(repeat.limits().at(0).used(), 100);
  EXPECT_EQ(limiter.settle(ticket(Held::share), {{"tokens", 40}}), TicketStatus::ok);
  EXPECT_THAT(usage("shared", "team").at("search"), Pair(750, 40));
  EXPECT_EQ(status(member("search")).used(), 500 + 40);
}

TEST_P(StoredByRelease02, TheMemberWithoutANameKeepsItsSlots) {
  restore();
  const std::vector<KeyUsage> keys = keys_of("slots");
  const auto has_share = [](const KeyUsage& key) { return key.share().has_value(); };
  const auto nameless = std::ranges::find_if(keys, has_share);
  ASSERT_NE(nameless, keys.end());
  EXPECT_EQ(nameless->share(), 1.0);
  EXPECT_EQ(nameless->used(), 2);
}

TEST_P(StoredByRelease02, ALoweredLimitStaysPausedAndThenRecovers) {
  restore();
  EXPECT_EQ(status(region).limit(), 1000 * 70 / 100);
  move_to(2s + 30s - 1s);
  EXPECT_FALSE(limiter.peek(region).allowed());
  move_to(2s + 30s);
  EXPECT_TRUE(limiter.peek(region).allowed());
  move_to(2s + 30s + 90s);
  EXPECT_EQ(status(region).remaining(), 1000);
}

TEST_P(StoredByRelease02, ATicketCanStillReportPushBack) {
  restore();
  EXPECT_EQ(status(gpu).used(), 2);
  EXPECT_EQ(limiter.settle_throttled(ticket(Held::slot)), TicketStatus::ok);
  EXPECT_EQ(status(gpu).used(), 0);
  EXPECT_EQ(status(gpu).limit(), 10 * 70 / 100);
}

INSTANTIATE_TEST_SUITE_P(Redis, CallsOfRelease02, testing::Values(StoreKind::redis));
INSTANTIATE_TEST_SUITE_P(Redis, StoredByRelease02,
                         testing::Values(StoreKind::redis, StoreKind::module));

}  // namespace
}  // namespace sluice::test
