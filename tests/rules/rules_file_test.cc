#include <gmock/gmock.h>

#include "rules/rule_set.h"
#include "sluice/sluice.h"
#include "tests/support/process.h"

namespace sluice::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using namespace std::chrono_literals;

std::string error_in(const std::string& yaml) {
  try {
    std::ignore = parse_rules(yaml, "f.yaml");
    return "no error";
  } catch (const ConfigError& error) {
    return error.what();
  }
}

/// The key stem and the numbers of a file's last rule.
auto meaning_of(const std::string& yaml) {
  const detail::RuleSet rules(parse_rules(yaml));
  const auto& variant = rules.rules().back().variants().front();
  return std::tuple(variant.stem, variant.quota, rules.rules().back().spec().shadow);
}

const char* const kClean =
    "rules:\n  - name: 用户\n    key: [tenant]\n    algorithm: token_bucket\n    limit: 1000\n"
    "    window: 90s\n    shadow: true\n";

std::string with(const std::string& from, const std::string& to) {
  std::string yaml = kClean;
  for (std::size_t at = yaml.find(from); at != std::string::npos;
       at = yaml.find(from, at + to.size())) {
    yaml.replace(at, from.size(), to);
  }
  return yaml;
}

TEST(RulesFile, ReadsLikeACleanOneAsPeopleSaveIt) {
  for (const std::string& yaml :
       {"\xEF\xBB\xBF" + with("\n", "\r\n"), "---\n" + with("\n", "  # note\n") + "...\n",
        with("token_bucket", "Token-Bucket"), with("limit", "Limit"), with("rules", "RULES"),
        with("1000", "\"1000\""), with("1000", "1_000"), with("1000", "1e3"),
        with("1000", "1000.0"), with("[tenant]", "tenant"), with("90s", "1.5m"),
        with("90s", "1m30s"), with("90s", "90 Seconds"), with("true", "Yes"),
        with("true", "'TRUE'\n    unit: Requests"),
        with("  - name: 用户\n",
             "  - &a {name: a, algorithm: token_bucket, limit: 1, window: 1s}\n"
             "  - <<: *a\n    name: 用户\n")}) {
    EXPECT_EQ(meaning_of(yaml), meaning_of(kClean)) << yaml;
  }
  EXPECT_EQ(meaning_of(with("[tenant]", "a, b")), meaning_of(with("[tenant]", "[a, b]")));
}

TEST(RulesFile, ErrorsNameFileLineFieldAndFix) {
  const std::vector<std::array<std::string, 3>> cases = {
      {with("limit", "limt"), "f.yaml:5: rules[0].limt", "did you mean \"limit\"?"},
      {with("token_bucket", "token_buckit"), "f.yaml:4: rules[0].algorithm", "\"token_bucket\"?"},
      {with("shadow: true", "limit: 5"), "f.yaml:7: rules[0].limit", "twice"},
      {with("shadow: true", "LIMIT: 5"), "f.yaml:7: rules[0].limit", "twice"},
      {with("    limit: 1000\n", ""), "f.yaml:2: rules[0].limit", "like limit: 100"},
      {with("1000", "-1"), "f.yaml:5: rules[0].limit", "whole number"},
      {with("1000", "2.5"), "f.yaml:5: rules[0].limit", "whole number"},
      {with("1000", "1e16"), "f.yaml:5: rules[0].limit", "10^15"},
      {with("1000", "1.000"), "f.yaml:5: rules[0].limit", "thousands"},
      {with("1000", ""), "f.yaml:5: rules[0].limit", "no value"},
      {with("shadow: true", "fair: true"), "f.yaml:7: rules[0].fair", "like fair: team"},
      {with("shadow: true", "fair: tenant"), "f.yaml:7: rules[0].fair", "is in the key"},
      {with("shadow: true", "fair: {headroom: 5%}"), "f.yaml:7: rules[0].fair.by", "like by: team"},
      {with("shadow: true", "fair: {by: a, headroom: 10}"), "f.yaml:7: rules[0].fair.headroom",
       "10%"},
      {with("shadow: true", "fair: {by: a, headroom: 51%}"), "f.yaml:7: rules[0].fair.headroom",
       "50%"},
      {with("shadow: true", "fair: {by: a, weights: {b: 0}}"), "f.yaml:7: rules[0].fair.weights.b",
       "0.001"},
      {with("shadow: true", "fair: {by: a, weights: {b: -1}}"), "f.yaml:7: rules[0].fair.weights.b",
       "above 0"},
      {with("shadow: true", "adapt: {floor: 1000}"), "f.yaml:7: rules[0].adapt.floor", "below"},
      {with("shadow: true", "adapt: true\n    shards: 2"), "f.yaml:7: rules[0].adapt", "shards"},
      {with("shadow: true", "fair: a\n    local: {prefetch: 5}"), "f.yaml:7: rules[0].fair",
       "local"},
      {with("shadow: true", "fair: a\n    count: attempts"), "f.yaml:7: rules[0].fair", "attempts"},
      {with("shadow: true", "adapt: true\n    block: 1m"), "f.yaml:7: rules[0].adapt", "block"},
      {with("shadow: true", "fair: a\n    overrides: [{when: {a: b}, limit: 5}]"),
       "f.yaml:7: rules[0].fair", "not in the key"},
      {with("token_bucket", "sliding_log\n    fair: a"), "f.yaml:5: rules[0].fair",
       "token_bucket and concurrency"},
      {with("key: [tenant]", "adapt: true\n    limit_from: a"), "f.yaml:3: rules[0].adapt",
       "add a key"},
      {with("90s", "90"), "f.yaml:6: rules[0].window", "a unit"},
      {with("90s", "1M"), "f.yaml:6: rules[0].window", "minutes or months"},
      {with("90s", "367d"), "f.yaml:6: rules[0].window", "366d"},
      {with("90s", "0s"), "f.yaml:6: rules[0].window", "1ms"},
      {with("90s", "1mo"), "f.yaml:6: rules[0].window", "fixed_window"},
      {with("shadow: true", "buckets: 5"), "f.yaml:7: rules[0].buckets", "sliding_window"},
      {with("shadow: true", "when: {p: {regex: '('}}"), "f.yaml:7: rules[0].when.p", "RE2"},
      {with("shadow: true", "when: {p: {cidr: 10.0.0.0/33}}"), "rules[0].when.p", "10.0.0.0/8"},
      {with("shadow: true", "when: {p: {prefx: a}}"), "rules[0].when.p.prefx", "\"prefix\"?"},
      {with("shadow: true", "when: {p: !free a}"), "rules[0].when.p", "quotes"},
      {with("shadow: true", "overrides:\n    - when: {a: b}\n      queue: 1"),
       "f.yaml:9: rules[0].overrides[0].queue", "leaky_bucket"},
      {with("shadow: true", "overrides: [{limit: 1}]"), "rules[0].overrides[0].when", "missing"},
      {with("token_bucket", "fixed_window\n    timezone: Mars/Base"), "f.yaml:5: rules[0].timezone",
       "IANA"},
      {with("token_bucket", "fixed_window\n    timezone: Asia/Tokyo"), "rules[0].window", "1d, 1w"},
      {with("token_bucket", "concurrency"), "f.yaml:6: rules[0].window", "use lease"},
      {kClean + with("rules:\n", ""), "f.yaml:8: rules[1].name", "rename"},
      {with("用户", "caf\xE9"), "f.yaml:2: rules[0].name", "UTF-8"},
      {with("    key", "\tkey"), "f.yaml:3:", "tabs"},
      {kClean + std::string("---\nrules: []\n"), "f.yaml:9:", "second document"},
      {with("\n", "\r"), "f.yaml:1:", "CR alone"},
      {"# note\r" + with("\n", "\r"), "f.yaml:1:", "CR alone"},
      {"```yaml\n" + with("true\n", "true\n```\n"), "f.yaml:1:", "Markdown"},
      {"", "f.yaml:1:", "rules:"}};
  for (const auto& [yaml, where, advice] : cases) {
    EXPECT_THAT(error_in(yaml), AllOf(HasSubstr(where), HasSubstr(advice))) << yaml;
  }
}

TEST(RulesFile, RefusesWhatIsTooLargeOrDeep) {
  EXPECT_THAT(error_in(std::string(5 << 20, '#')), HasSubstr("4 MiB"));
  EXPECT_THAT(error_in("rules: " + std::string(100'000, '[')), HasSubstr("nested"));
  EXPECT_THAT(error_in(with("shadow: true", "when: {p: &loop {not: *loop}}")), HasSubstr("nested"));
  std::string bomb = "when:\n      a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n";
  for (int level = 1; level < 10; ++level) {
    bomb += "      a" + std::to_string(level) + ": &a" + std::to_string(level) + " [";
    for (int i = 0; i < 10; ++i) bomb += "*a" + std::to_string(level - 1) + ", ";
    bomb += "x]\n";
  }
  EXPECT_THAT(error_in(with("shadow: true", bomb)), HasSubstr("expands"));
}

TEST(RulesFile, UnreadableFilesAreNamed) {
  const TempFolder folder;
  for (const std::string& path : {folder.path("absent.yaml"), folder.path()}) {
    EXPECT_THAT([&] { std::ignore = load_rules(path); },
                testing::ThrowsMessage<ConfigError>(HasSubstr(path + ": cannot read")));
  }
}

TEST(RulesFile, ConditionsMatchAsDocumented) {
  struct Case {
    std::string match;
    std::vector<std::string> yes;
    std::vector<std::string> no;
    bool absent = false;
  };
  for (const Case& one : std::vector<Case>{
           {"free", {"free"}, {"Free", "freer", ""}},
           {"[a, 5, {prefix: z}]", {"a", "5", "zoo"}, {"b"}},
           {"{prefix: [/v1/, /v2/], not: /v1/health}", {"/v1/x", "/v2/"}, {"/v1/health", "/v3/"}},
           {"{regex: '^gpt-\\d'}", {"gpt-4o"}, {"my-gpt-4"}},
           {"{cidr: [10.0.0.0/9, '2001:db8::/32']}",
            {"10.127.0.1", "::ffff:10.0.0.1", "2001:DB8::1"},
            {"10.128.0.1", "2001:db9::1", "ten", "a00"}},
           {"{not: [a, b]}", {"c"}, {"a"}, true}}) {
    const Limiter limiter(parse_rules(with("shadow: true", "when: {v: " + one.match + "}")));
    const auto matches = [&](const std::string& name, const std::string& value) {
      return !limiter.peek({{"tenant", "t"}, {name, value}}).limits().empty();
    };
    for (const std::string& value : one.yes) EXPECT_TRUE(matches("v", value)) << value;
    for (const std::string& value : one.no) EXPECT_FALSE(matches("v", value)) << value;
    EXPECT_EQ(matches("other", ""), one.absent) << one.match;
  }
}

TEST(RulesFile, StrayCommaIsRefusedAtItsLine) {
  for (const char* file : {"{rules: []}\n,", "# none\n, rules: []", "---\n,\n"})
    EXPECT_THAT(error_in(file), HasSubstr("f.yaml:2: this is not valid YAML: a stray comma"));
}

TEST(RulesInCode, BadOnesNameTheirField) {
  const std::vector<std::pair<Rule, std::string>> cases = {
      {Rule::token_bucket("r", -1, 1s), "limit"},
      {Rule::token_bucket("", 1, 1s), "name"},
      {Rule::token_bucket("r", 1, std::chrono::milliseconds::max()), "window"},
      {Rule::sliding_log("r", 1, 1s).burst(2), "burst"},
      {Rule::sliding_window("r", 1, 1s).buckets(0), "buckets"},
      {Rule::concurrency("r", 1).count(Count::attempts), "count"},
      {Rule::fixed_window("r", 1, CalendarUnit::day).timezone("../../../etc/passwd"), "timezone"},
      {Rule::fixed_window("r", 1, 1s).key({"a", "a"}), "key"}};
  for (const auto& one : cases) {
    EXPECT_THAT([&] { const Limiter limiter({one.first}); },
                testing::Throws<ConfigError>(testing::Property(&ConfigError::field, one.second)));
  }
}

TEST(RulesInCode, CopiesAreIndependent) {
  const Rule original = Rule::token_bucket("r", 1, 1s);
  Rule copy = original;
  copy.burst(5);
  EXPECT_EQ(Limiter({original}).peek({}).limits()[0].remaining(), 1);
  EXPECT_EQ(Limiter({copy}).peek({}).limits()[0].remaining(), 5);
}

TEST(RulesFile, ShortcutsAreReadAndThoseWithoutABoundRefused) {
  const auto file = [](const std::string& fields) {
    return "rules: [{name: r, limit: 100, " + fields + "}]";
  };
  const auto shortcuts = [&](const std::string& fields) {
    const detail::RuleSet rules(
        parse_rules(file("algorithm: token_bucket, window: 1s, " + fields)));
    const detail::Shortcuts& found = rules.rules().front().variants().front().shortcuts;
    return std::vector<std::int64_t>{found.guard_limit, found.denials, found.prefetch,
                                     found.shards};
  };
  using testing::ElementsAre;
  EXPECT_THAT(shortcuts("local: true"), ElementsAre(0, 1'000'000, 10, 1));
  EXPECT_THAT(shortcuts("local: off, shards: 4"), ElementsAre(0, 0, 0, 4));
  EXPECT_THAT(shortcuts("local: {guard: {limit: 7, window: 1s}, denials: 5ms, prefetch: 3}"),
              ElementsAre(7, 5000, 3, 1));
  for (const auto& [fields, field] : std::map<std::string, std::string>{
           {"algorithm: leaky_bucket, window: 1s, local: true", "local.prefetch"},
           {"algorithm: concurrency, local: true", "local.prefetch"},
           {"algorithm: sliding_log, window: 1s, unit: tokens, local: true", "local.prefetch"},
           {"algorithm: sliding_log, window: 1s, count: attempts, local: {denials: on}", "local"},
           {"algorithm: sliding_log, window: 1s, local: {guard: {limit: 5}}", "local.guard.window"},
           {"algorithm: leaky_bucket, window: 1s, shards: 2", "shards"},
           {"algorithm: sliding_log, window: 1s, shards: 65", "shards"}}) {
    EXPECT_THAT(error_in(file(fields)), HasSubstr("f.yaml:1: rules[0]." + field + ": "));
  }
}

}  // namespace
}  // namespace sluice::test
