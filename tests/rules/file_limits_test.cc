#include <fmt/format.h>
#include <gmock/gmock.h>

#include "rules/regex_pool.h"
#include "sluice/sluice.h"

namespace sluice::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

/// A rules file with `fields` on its second line.
std::string rule_with(const std::string& fields) {
  return "rules: [{name: r, algorithm: token_bucket, limit: 1, window: 1s,\n" + fields + "}]";
}

/// `count` copies of `form`, in which "{}" stands for the copy's number.
std::string numbered(std::string_view form, int count) {
  std::string text;
  for (int i = 0; i < count; ++i) text += fmt::format(fmt::runtime(form), i);
  return text;
}

void expect_refused(const std::string& yaml, const std::string& place, const std::string& cause) {
  EXPECT_THAT([&] { std::ignore = parse_rules(yaml, "f.yaml"); },
              testing::ThrowsMessage<ConfigError>(AllOf(HasSubstr(place), HasSubstr(cause))));
}

bool has_rule_for(const Limiter& limiter, const std::string& value) {
  return !limiter.peek({{"v", value}}).limits().empty();
}

TEST(FileLimits, TooManyValuesAreRefusedHoweverTheyAreWritten) {
  expect_refused(rule_with("when: {v: [" + numbered("a,", 500'000) + "]}"),
                 "f.yaml:2:", "more than 500000 commas");
  expect_refused("\n" + std::string(500'001, '['), "f.yaml:2:", "500000 opening brackets");
  expect_refused(numbered("-\n", 600'000), "f.yaml:500002:", "more than 500000 values");
  expect_refused(numbered("---\n", 600'000), "f.yaml:500003:", "more than 500000 values");
}

TEST(FileLimits, ALongListBelowTheLimitLoads) {
  const Limiter limiter(parse_rules(rule_with("when: {v: [" + numbered("{},", 499'900) + "]}")));
  EXPECT_TRUE(has_rule_for(limiter, "499899"));
  EXPECT_FALSE(has_rule_for(limiter, "499900"));
}

TEST(FileLimits, TextCannotBeMultipliedWithoutEnd) {
  const std::string text(1 << 20, 'a');
  expect_refused(rule_with("when: {v: [&t " + text + numbered(", *t", 32) + "]}"),
                 "f.yaml:2: rules[0].when.v[", "expands to more than 32 MiB");
  expect_refused("%TAG !e! " + text + "\n---\n!e!a b", "f.yaml:3:", "a tag has more than 1024");
  expect_refused(rule_with("key: [&k '" + numbered("a{},", 100) + "'" + numbered(", *k", 9) + "]"),
                 "f.yaml:2: rules[0].key", "more than 64 attributes");
}

TEST(FileLimits, ARepeatedRegexCountsOnce) {
  const Limiter limiter(parse_rules(
      rule_with(R"(when: {v: {regex: [&r '^\pL{100}$')" + numbered(", *r", 10'000) + "]}}")));
  EXPECT_TRUE(has_rule_for(limiter, numbered("é", 100)));
  EXPECT_FALSE(has_rule_for(limiter, numbered("é", 99)));
}

TEST(FileLimits, CostlyRegexesAreRefused) {
  const auto with_regex = [](const std::string& patterns) {
    return rule_with("when: {v: {regex: [" + patterns + "]}}");
  };
  for (const std::string& patterns :
       {numbered(R"('\pL{{100}}{}',)", 50), "'" + numbered(R"(\pL)", 20'000) + "'",
        "'" + numbered("a?", 100'000) + "'", "'" + numbered("a{{0,1000}}", 100) + "'"}) {
    expect_refused(with_regex(patterns), "f.yaml:2: rules[0].when.v", "more than 5000000 steps");
  }
  expect_refused(with_regex(std::string((1 << 20) + 1, 'a')), "f.yaml:2: rules[0].when.v", "1 MiB");
}

TEST(FileLimits, ManyUsualRegexesLoad) {
  const Limiter limiter(parse_rules(
      rule_with("when: {v: {regex: [" + numbered(R"('^/v{}/(?:a|b)/[^/]{{1,64}}/?$',)", 2000) +
                "'^(?:" + numbered(R"((?:x\?){}|)", 40'000) + "y)$']}}")));
  EXPECT_TRUE(has_rule_for(limiter, "/v1999/b/name"));
  EXPECT_TRUE(has_rule_for(limiter, "x?39999"));
  EXPECT_FALSE(has_rule_for(limiter, "/v2000/b/name"));
}

TEST(FileLimits, RulesInCodeShareRegexesToo) {
  detail::RegexPool regexes(detail::RegexPool::Cost::unlimited);
  const auto first = regexes.compile("a+", "when");
  EXPECT_EQ(regexes.compile("a+", "when"), first);
  EXPECT_NE(regexes.compile("b+", "when"), first);
}

}  // namespace
}  // namespace sluice::test
