// Stored overrides, credits, bans and usage.
#include <map>

#include "limiter/decide/settings.h"
#include "support/access.h"
#include "tests/conformance/fixture.h"
#include "tests/support/pages.h"

namespace sluice::test {
namespace {

Attributes customer(const std::string& name) { return {{"customer", name}}; }

Rule per_customer(std::int64_t limit) {
  return Rule::fixed_window("r", limit, 1min).key({"customer"});
}

LimiterOptions with_caps_of(std::size_t cap) {
  LimiterOptions options;
  detail::edit(detail::Access::impl(options)).most_amendments = {cap, cap, cap};
  return options;
}

class Amendments : public Conformance {
 protected:
  CallStatus set(const StoredOverride& one) { return limiter.set_overrides({one}); }
  CallStatus set(const Ban& one) { return limiter.set_bans({one}); }
  std::int64_t limit_of(const Attributes& attributes) {
    return limiter.peek(attributes).limits().at(0).limit();
  }
  static std::string refusal(const CallStatus& status) {
    return std::string(to_string(status.reason())) + ' ' + status.field();
  }
};

TEST_P(Amendments, OverrideChangesOneKeyOfEveryAlgorithm) {
  for (Rule rule : each_algorithm(3, 1h)) {
    use_alone(rule.key({"customer"}));
    EXPECT_EQ(set({rule.name(), customer("a"), 2}).changed(), 1);
    // A queue keeps its stated length, and drains at the new rate.
    EXPECT_EQ(passed_of(9, customer("a")), rule.name() == "leaky" ? 3 : 2);
    EXPECT_EQ(limit_of(customer("a")), 2);
    EXPECT_EQ(passed_of(9, customer("b")), 3);
    EXPECT_EQ(set({rule.name(), customer("a"), std::nullopt}).changed(), 1);
    EXPECT_EQ(limit_of(customer("a")), 3);
    EXPECT_EQ(set({rule.name(), customer("a"), std::nullopt}).changed(), 0);
  }
}

TEST_P(Amendments, OverrideComesBeforeTheRequestAndTheFile) {
  use({per_customer(1).limit_from("quota").add_override(Override().when("plan", "pro").limit(2))});
  Attributes attributes = customer("a");
  EXPECT_EQ(limit_of(attributes), 1);
  EXPECT_EQ(limit_of(attributes.set("plan", "pro")), 2);
  EXPECT_EQ(limit_of(attributes.set("quota", "3")), 3);
  const CallStatus status = set(StoredOverride("r", attributes, 4).lifetime(10s));
  EXPECT_NE(status.message().find("was ignored"), std::string::npos);
  at(10s - 1us);
  EXPECT_EQ(limit_of(attributes), 4);
  at(10s);
  EXPECT_EQ(limit_of(attributes), 3);
  EXPECT_TRUE(limiter.overrides().items().empty());
}

TEST_P(Amendments, BurstFollowsTheLimitUnlessOneIsStated) {
  use({Rule::token_bucket("r", 2, 1h).key({"customer"}),
       Rule::token_bucket("stated", 2, 1h).burst(50).key({"customer"})});
  ASSERT_TRUE(limiter
                  .set_overrides({{"r", customer("a"), 7},
                                  {"stated", customer("a"), 7},
                                  StoredOverride("r", customer("b"), 7).burst(9)})
                  .ok());
  EXPECT_EQ(left(0, customer("a")), 7);
  EXPECT_EQ(left(1, customer("a")), 50);
  EXPECT_EQ(left(0, customer("b")), 9);
}

TEST_P(Amendments, OverrideResizesShardsAndSettlesAtItsOwnRate) {
  use({per_customer(2).shards(8)});
  ASSERT_TRUE(set({"r", customer("a"), 21}).ok());
  EXPECT_EQ(passed_of(40, customer("a")), 21);

  // At the file's rate, the settlement would find the bucket full again.
  use_alone(Rule::token_bucket("t", 1'000'000, 1s).unit("tokens"));
  ASSERT_TRUE(set({"t", {}, 100}).ok());
  const std::string ticket = start({{"tokens", 90}});
  at(100ms);
  EXPECT_EQ(limiter.settle(ticket, {{"tokens", 100}}), TicketStatus::ok);
  EXPECT_EQ(left(), 10);
}

TEST_P(Amendments, ListWithABadItemChangesNothing) {
  use({per_customer(1)});
  const StoredOverride good("r", customer("a"), 5);
  const std::vector<std::pair<StoredOverride, std::string>> bad = {
      {{"q", customer("b"), 5}, "rule"},
      {{"r", {{"user", "b"}}, 5}, "attributes.customer"},
      {{"r", customer("b"), -1}, "limit"},
      {StoredOverride(good).burst(3), "burst"},
      {StoredOverride(good).lifetime(-1ms), "for_ms"},
      {StoredOverride(good).lifetime(std::chrono::milliseconds::max()), "for_ms"}};
  for (const auto& [item, field] : bad) {
    EXPECT_EQ(refusal(set(item)), "invalid_request " + field);
    EXPECT_EQ(refusal(limiter.set_overrides({good, item})), "invalid_request [1]." + field);
  }
  EXPECT_EQ(refusal(limiter.set_bans({Ban(customer("a")), Ban({})})),
            "invalid_request [1].attributes");
  EXPECT_EQ(refusal(set(Ban(customer("a")).note(std::string(1025, 'x')))), "invalid_request note");
  EXPECT_EQ(limit_of(customer("a")), 1);
  EXPECT_TRUE(passes({}, customer("a")));
  EXPECT_EQ(refusal(limiter.overrides("!").status()), "invalid_request cursor");
  EXPECT_EQ(refusal(limiter.usage("r", 0, "AAAA").status()), "invalid_request cursor");
  EXPECT_EQ(refusal(limiter.usage("r", -1).status()), "invalid_request above");
  EXPECT_EQ(refusal(limiter.usage("q").status()), "invalid_request rule");
}

TEST_P(Amendments, CapRefusesAWholeListUntilSomeHaveEnded) {
  use({per_customer(1)}, with_caps_of(2));
  ASSERT_TRUE(set(StoredOverride("r", customer("a"), 5).lifetime(1s)).ok());
  const std::vector<StoredOverride> two = {{"r", customer("b"), 5}, {"r", customer("c"), 5}};
  EXPECT_EQ(limiter.set_overrides(two).reason(), Reason::exceeds_capacity);
  EXPECT_EQ(limit_of(customer("b")), 1);
  at(1s);
  EXPECT_EQ(limiter.set_overrides(two).changed(), 2);
  EXPECT_EQ(limiter.set_overrides({{"r", customer("d"), 5}, {"r", customer("b"), std::nullopt}})
                .changed(),
            2);
  EXPECT_TRUE(limiter.credit("r", customer("a"), 1, "x").ok());
  EXPECT_TRUE(limiter.credit("r", customer("b"), 1, "x").ok());
  EXPECT_EQ(limiter.credit("r", customer("c"), 1, "x").reason(), Reason::exceeds_capacity);
  EXPECT_TRUE(limiter.credit("r", customer("b"), 1, "y").ok());
}

TEST_P(Amendments, ExportCanBeImportedWhole) {
  const std::vector rules = {Rule::token_bucket("a b", 1, 1h).key({"customer", "api_key"})};
  use(rules);
  const std::vector<std::string> odd = {"", "a:b c", std::string("\0\xFF{x}", 5),
                                        std::string(4000, 'y')};
  const auto key = [](const std::string& name) { return customer(name).set("api_key", "secret"); };
  std::vector<StoredOverride> overrides;
  overrides.reserve(1104);
  for (int i = 0; i < 1100; ++i) overrides.emplace_back("a b", key(std::to_string(i)), i);
  for (const std::string& name : odd) {
    overrides.push_back(StoredOverride("a b", key(name), 7).burst(0).lifetime(1h));
    ASSERT_TRUE(
        set(Ban(key(name).set("path", "/")).lifetime(2h).note("for " + name.substr(0, 9))).ok());
  }
  ASSERT_EQ(limiter.set_overrides(overrides).changed(), 1104);

  const auto exported = all_pages([&](const auto& cursor) { return limiter.overrides(cursor); });
  const auto bans = all_pages([&](const auto& cursor) { return limiter.bans(cursor); });
  ASSERT_EQ(exported.size(), 1104);
  EXPECT_TRUE(exported.front().attributes().find("api_key").value_or("").starts_with('#'));
  // Setting them again makes no difference, so nothing was lost on the way out.
  EXPECT_EQ(limiter.set_overrides(exported).changed(), 0);
  EXPECT_EQ(limiter.set_bans(bans).changed(), 0);

  timed.clear();
  use(rules);
  EXPECT_EQ(limit_of(key("1099")), 1);
  EXPECT_EQ(limiter.set_overrides(exported).changed(), 1104);
  EXPECT_EQ(limiter.set_bans(bans).changed(), 4);
  EXPECT_EQ(limit_of(key("1099")), 1099);
  for (const std::string& name : odd) {
    EXPECT_EQ(limit_of(key(name)), 7);
    EXPECT_EQ(ask({}, key(name).set("path", "/")).retry_after(), 2h);
  }
}

TEST_P(Amendments, OverrideOfARemovedRuleCanStillBeRemoved) {
  use({per_customer(1)});
  ASSERT_TRUE(set({"r", customer("a"), 5}).ok());
  limiter.reload({});
  EXPECT_EQ(refusal(set({"r", customer("b"), std::nullopt})), "invalid_request rule");
  EXPECT_EQ(set({"r", customer("a"), std::nullopt}).changed(), 1);
}

TEST_P(Amendments, CreditCountsOnceAndEndsWithItsPeriod) {
  use({per_customer(2)});
  at(10s);
  EXPECT_EQ(passed_of(9, customer("a")), 2);
  EXPECT_EQ(limiter.credit("r", customer("a"), 3, "pay-1").changed(), 1);
  EXPECT_EQ(limiter.credit("r", customer("a"), 3, "pay-1").changed(), 0);
  EXPECT_EQ(limiter.credit("r", customer("a"), 4, "pay-1").reason(), Reason::id_conflict);
  EXPECT_EQ(limiter.credit("r", customer("a"), 1, "pay-2").changed(), 1);
  EXPECT_EQ(limiter.credit("r", customer("unused"), 1, "pay-2").changed(), 1);
  EXPECT_EQ(passed_of(9, customer("a")), 4);
  ASSERT_TRUE(set({"r", customer("a"), 10}).ok());
  at(1min - 1us);
  EXPECT_EQ(limit_of(customer("a")), 14);
  EXPECT_EQ(limit_of(customer("unused")), 3);
  at(1min);
  EXPECT_EQ(limiter.credit("r", customer("a"), 3, "pay-1").changed(), 0);
  EXPECT_EQ(limit_of(customer("a")), 10);
  EXPECT_EQ(limit_of(customer("unused")), 2);
  EXPECT_EQ(limiter.credit("r", customer("a"), 5, "pay-3").changed(), 1);
  EXPECT_EQ(limit_of(customer("a")), 15);
}

TEST_P(Amendments, CreditFollowsTheCustomersOwnMonth) {
  use({Rule::fixed_window("r", 0, CalendarUnit::month).key({"customer"}).anchor_from("since"),
       Rule::sliding_log("log", 9, 1s).key({"customer"})});
  const Attributes attributes = customer("a").set("since", "2025-03-20");
  ASSERT_TRUE(limiter.credit("r", attributes, 1, "first").ok());
  const std::chrono::microseconds period_left = ask({}, attributes).limits().at(0).reset_after();
  // The counter now knows its end, so the anchor is not needed.
  EXPECT_EQ(limiter.credit("r", customer("a"), 1, "second").message(), "");
  EXPECT_NE(limiter.credit("r", customer("new"), 1, "x").message().find("\"since\" was not given"),
            std::string::npos);
  at(period_left - 1us);
  EXPECT_EQ(limit_of(attributes), 2);
  at(period_left);
  EXPECT_EQ(limit_of(attributes), 0);
  EXPECT_EQ(refusal(limiter.credit("log", attributes, 1, "x")), "invalid_request rule");
  EXPECT_EQ(refusal(limiter.credit("r", attributes, 0, "x")), "invalid_request amount");
  EXPECT_EQ(refusal(limiter.credit("r", attributes, 1, "")), "invalid_request id");
}

TEST_P(Amendments, CreditSaysWhenAnAbsentAttributeCouldGiveAnotherWindow) {
  use({per_customer(1).add_override(Override().when("plan", "pro").window(1h))});
  EXPECT_NE(limiter.credit("r", customer("a"), 1, "x").message().find("plan"), std::string::npos);
  const Attributes pro = customer("a").set("plan", "pro");
  EXPECT_EQ(limiter.credit("r", pro, 2, "y").message(), "");
  EXPECT_EQ(limit_of(pro), 3);
}

TEST(AmendmentsInMemory, WaitersDoNotCarryACreditIntoTheNextPeriod) {
  ManualClock clock(TimedStore::kStart);
  const Limiter limiter(Store::memory(MemoryOptions().clock(clock)), {per_customer(1)});
  ASSERT_TRUE(limiter.credit("r", customer("a"), 4, "x").ok());
  int admitted = 0;
  for (int i = 0; i < 9; ++i) {
    limiter.acquire_async(
        customer("a"), {}, AcquireOptions().max_wait(90s),
        [&](const Decision& decision) { admitted += decision.allowed() ? 1 : 0; });
  }
  EXPECT_EQ(admitted, 5);
  clock.advance(91s);
  EXPECT_EQ(admitted, 6);
}

TEST_P(Amendments, BanDeniesRequestsThatHaveAllItsAttributes) {
  use({per_customer(5).count(Count::attempts)});
  ASSERT_TRUE(limiter
                  .set_bans({Ban(customer("a").set("ip", "10.0.0.1")).lifetime(1s),
                             Ban(customer("a").set("ip", "10.0.0.1").set("a", "")).lifetime(9s),
                             Ban({{"agent", "bot"}})})
                  .ok());
  const Attributes banned = {{"path", "/"}, {"ip", "10.0.0.1"}, {"customer", "a"}};
  const Decision denial = ask({}, banned);
  EXPECT_EQ(denial.reason(), Reason::blocked);
  EXPECT_EQ(denial.retry_after(), 1s);
  EXPECT_EQ(limiter.peek(Attributes(banned).set("a", "")).retry_after(), 9s);
  EXPECT_EQ(left(0, customer("a")), 5);
  EXPECT_TRUE(passes({}, customer("a").set("ip", "10.0.0.10")));
  EXPECT_TRUE(passes({}, customer("b").set("ip", "10.0.0.1")));

  // No rule matches this request, and the ban has no end.
  EXPECT_EQ(ask({}, {{"agent", "bot"}}).reason(), Reason::blocked);
  EXPECT_FALSE(ask({}, {{"agent", "bot"}}).retryable());
  EXPECT_EQ(set(Ban({{"agent", "bot"}}).lifetime(0s)).changed(), 1);
  EXPECT_TRUE(passes({}, {{"agent", "bot"}}));
  at(1s);
  EXPECT_TRUE(passes({}, banned));
  EXPECT_EQ(set(Ban(customer("a").set("ip", "10.0.0.1")).lifetime(0s)).changed(), 0);
  EXPECT_EQ(ask({}, Attributes(banned).set("a", "")).reason(), Reason::blocked);
}

TEST_P(Amendments, CaseIsIgnoredWhereARuleIgnoresIt) {
  use({per_customer(1).ignore_case({"customer"})});
  ASSERT_TRUE(set({"r", customer("Ann"), 5}).ok());
  ASSERT_TRUE(limiter.credit("r", customer("anN"), 1, "x").ok());
  EXPECT_EQ(limit_of(customer("ANN")), 6);
  ASSERT_TRUE(limiter.set_bans({Ban(customer("Bob")), Ban({{"other", "Bob"}})}).ok());
  EXPECT_EQ(ask({}, customer("bOB")).reason(), Reason::blocked);
  EXPECT_TRUE(passes({}, {{"other", "bob"}}));
  EXPECT_EQ(set(Ban(customer("BOB")).lifetime(0s)).changed(), 1);
}

class Usage : public Amendments {
 protected:
  /// "used/limit" for each customer.
  std::map<std::string, std::string> listed(const std::string& rule, double above = 0) {
    std::map<std::string, std::string> lines;
    for (const KeyUsage& item :
         all_pages([&](const auto& cursor) { return limiter.usage(rule, above, cursor); })) {
      lines[std::string(item.attributes().find("customer").value_or("all"))] +=
          std::to_string(item.used()) + '/' + std::to_string(item.limit()) +
          (item.limit_assumed() ? " assumed" : "") + (item.blocked() ? " blocked" : "");
    }
    return lines;
  }
  using Lines = std::map<std::string, std::string>;
};

TEST_P(Usage, AgreesWithAPeekForEveryAlgorithm) {
  std::vector<Rule> rules = each_algorithm(10, 1h);
  rules.push_back(Rule::concurrency("slots", 10));
  for (Rule& rule : rules) {
    use_alone(rule.key({"customer"}));
    std::ignore = ask(8, customer("a:b")).ticket().detach();
    std::ignore = ask(7, customer("")).ticket().detach();
    at(1s);
    EXPECT_EQ(listed(rule.name()), (Lines{{"a:b", "8/10"}, {"", "7/10"}}));
    const Page<KeyUsage> page = limiter.usage(rule.name(), 0.8);
    ASSERT_EQ(page.items().size(), 1);
    const LimitStatus peeked = limiter.peek(customer("a:b")).limits().at(0);
    EXPECT_EQ(page.items()[0].remaining(), peeked.remaining());
    EXPECT_EQ(page.items()[0].reset_after(), peeked.reset_after());
    at(3h);
    EXPECT_EQ(listed(rule.name()), Lines());
  }
}

TEST_P(Usage, ShowsEachKeysOwnLimit) {
  use({per_customer(10).limit_from("quota"),
       Rule::fixed_window("r2", 10, 1min)
           .key({"customer"})
           .add_override(Override().when("plan", "pro").limit(20)),
       Rule::fixed_window("all", 99, 1min)});
  ASSERT_TRUE(set({"r", customer("stored"), 6}).ok());
  ASSERT_TRUE(limiter.credit("r", customer("credited"), 5, "x").ok());
  for (const char* name : {"stored", "credited", "plain"}) ASSERT_TRUE(passes(5, customer(name)));
  ASSERT_TRUE(passes(15, customer("own").set("quota", "1000").set("plan", "pro")));
  EXPECT_EQ(
      listed("r"),
      (Lines{{"stored", "5/6"}, {"credited", "5/15"}, {"plain", "5/10"}, {"own", "15/1000"}}));
  ASSERT_FALSE(passes(1, customer("own").set("quota", "12")));
  EXPECT_EQ(listed("r", 0.8), (Lines{{"stored", "5/6"}, {"own", "15/12"}}));
  EXPECT_EQ(listed("r2", 1), (Lines{{"own", "15/10 assumed"}}));
  EXPECT_EQ(listed("all"), (Lines{{"all", "30/99"}}));

  // Counters of the rule's earlier form are no longer its keys.
  use({Rule::fixed_window("r", 10, 1h).key({"customer"})});
  EXPECT_EQ(listed("r"), Lines());
}

TEST_P(Usage, ListsAShardedKeyOnceAndPagesThroughMany) {
  use({per_customer(40).shards(4)});
  EXPECT_EQ(passed_of(33, customer("a")), 33);
  EXPECT_EQ(listed("r"), (Lines{{"a", "33/40"}}));

  use_alone(per_customer(5));
  Lines expected;
  for (int i = 0; i < 2100; ++i) {
    expected[std::to_string(i)] = "1/5";
    limiter.acquire_async(customer(std::to_string(i)), [](const Decision&) {});
  }
  ASSERT_EQ(left(0, customer("2099")), 4);
  EXPECT_FALSE(limiter.usage("r").cursor().empty());
  EXPECT_EQ(listed("r"), expected);
}

TEST_P(Usage, ListsABlockedKeyOnceWhateverItsCounterHolds) {
  use({per_customer(2).block({5min})});
  EXPECT_EQ(passed_of(3, customer("blocked")), 2);
  EXPECT_EQ(passed_of(1, customer("free")), 1);
  EXPECT_EQ(listed("r"), (Lines{{"blocked", "2/2 blocked"}, {"free", "1/2"}}));
  // Its block is still remembered, and it has a counter again.
  at(5min);
  EXPECT_EQ(passed_of(1, customer("blocked")), 1);
  EXPECT_EQ(listed("r"), (Lines{{"blocked", "1/2"}}));
}

TEST_P(Usage, DigestStandsForASecretOrLongValue) {
  use({Rule::fixed_window("secret", 5, 1min).key({"api_key"}),
       Rule::fixed_window("long", 5, 1min).key({"customer", "path"})});
  const Attributes request = {
      {"api_key", "sk-1"}, {"customer", "a"}, {"path", std::string(200, 'x')}};
  ASSERT_TRUE(passes({}, request));
  for (const std::size_t place : {0U, 1U}) {
    const std::string rule = place == 0 ? "secret" : "long";
    const Attributes shown = limiter.usage(rule).items().at(0).attributes();
    EXPECT_EQ(shown.find(shown.names().back()).value_or("").size(), 23);
    ASSERT_TRUE(set({rule, shown, 9}).ok());
    EXPECT_EQ(left(place, request), 8);
  }
  ASSERT_TRUE(set(Ban(limiter.usage("secret").items().at(0).attributes())).ok());
  EXPECT_EQ(ask({}, request).reason(), Reason::blocked);
}

INSTANTIATE_TEST_SUITE_P(Stores, Amendments,
                         testing::Values(StoreKind::memory, StoreKind::redis, StoreKind::module));
INSTANTIATE_TEST_SUITE_P(Stores, Usage,
                         testing::Values(StoreKind::memory, StoreKind::redis, StoreKind::module));

}  // namespace
}  // namespace sluice::test
