#include "rules/warnings.h"

#include "tests/redis/helpers.h"

namespace sluice::test {
namespace {

std::vector<std::string> warnings_of(const std::vector<Rule>& rules) {
  std::vector<std::string> messages;
  for (const detail::RuleWarning& warning : find_warnings(detail::RuleSet(rules)))
    messages.push_back(warning.message);
  return messages;
}

Rule window(std::int64_t limit = 1000) { return Rule::fixed_window("r", limit, 1s); }

std::vector<Rule> sharded_by(const std::string& key) {
  return parse_rules("rules: [{name: r, key: " + key +
                     ", algorithm: fixed_window, limit: 100, window: 1s, shards: 4, overrides: "
                     "[{when: {plan: pro}, limit: 200}]}]");
}

TEST(Warnings, NameWhatCannotWorkTogether) {
  const Rule queue = Rule::leaky_bucket("queue", 1, 1s);
  const std::vector<std::pair<std::vector<Rule>, std::string>> cases = {
      {{window(3).shards(4)}, "shards: a limit or burst of 3 fills only 3 of the 4 shards"},
      {{window().shards(4).unit("tokens")}, "shards: an overrun"},
      {sharded_by("user"), "shards: an override depends on \"plan\""},
      {{window().shards(4).limit_from("quota")}, "shards: a limit from limit_from"},
      {{window().key({"email"}).ignore_case({"email"}).when("email", Match::prefix("a"))},
       "ignore_case: a condition sees \"email\" as it is given"},
      {{window().shards(16).prefetch(10)}, "give it at least 32"},
      {{window(10).prefetch()}, "local.prefetch: has no effect"},
      {{window().prefetch(), Rule::concurrency("calls", 1)}, "also match \"calls\""},
      {{queue, Rule::leaky_bucket("r", 1, 1s)}, "the later of two turns"},
      {{window().shadow().shards(2)}, "shards: has no effect"},
      {{window().shadow().remember_denials()}, "local: has no effect"}};
  for (const auto& [rules, text] : cases) {
    EXPECT_THAT(warnings_of(rules),
                testing::ElementsAre(
                    testing::AllOf(testing::StartsWith("rule \"r\": "), testing::HasSubstr(text))));
  }
}

TEST(Warnings, AreSilentOnWhatWorks) {
  EXPECT_THAT(warnings_of({window().shards(4).prefetch(8).remember_denials(),
                           Rule::leaky_bucket("queue", 1, 1s)}),
              testing::IsEmpty());
  EXPECT_THAT(
      warnings_of({window().key({"a"}).ignore_case({"a"}).when("a", Match::regex("(?i)x"))}),
      testing::IsEmpty());
  EXPECT_THAT(warnings_of(sharded_by("[user, plan]")), testing::IsEmpty());
}

TEST(Warnings, GoToTheStoresLogAtEachLoad) {
  const RedisServer redis;
  Log log;
  const Limiter limiter(Store::redis(redis.url(), log.options()), {window(3).shards(4)});
  EXPECT_EQ(log.count("fills only 3"), 1);
  limiter.reload({window(2).shards(4)});
  EXPECT_EQ(log.count("fills only 2"), 1);
}

}  // namespace
}  // namespace sluice::test
