#include <absl/strings/str_cat.h>
#include <gmock/gmock.h>

#include <random>

#include "rules/scalars.h"
#include "server/config/config.h"
#include "server/models/base/tokens.h"
#include "sluice/error.h"

namespace sluice::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

server::ConfigPtr config_of(const std::string& yaml) {
  return server::parse_config(yaml, "f.yaml", server::Credentials::read);
}

std::string refusal_of(const std::string& yaml) {
  try {
    config_of(yaml);
  } catch (const ConfigError& error) {
    return error.what();
  }
  return "it loads";
}

detail::Amount money_for(const std::string& price, const server::Tokens& tokens) {
  const server::ConfigPtr config = config_of("rules: []\nprices: [{" + price + "}]");
  return cost_of(tokens, find_price(config->prices, {})).find("money").value();
}

std::string budget_of(const std::string& limit, const std::string& unit = "money") {
  return "rules:\n- name: b\n  algorithm: fixed_window\n  window: 1mo\n  limit: " + limit +
         "\n  unit: " + unit + "\n";
}

TEST(Prices, AreExactAndRoundedUpOnce) {
  // In binary floating point, these two come to a little over 3 and 110.
  EXPECT_EQ(money_for("input: 0.1, output: 0.2", {.input = 10, .output = 10}), 3);
  EXPECT_EQ(money_for("input: 1.1", {.input = 100}), 110);
  EXPECT_EQ(money_for("input: 0.3, cached_input: 0.3, output: 0.3",
                      {.input = 2, .output = 1, .cache_read = 1}),
            1);
  EXPECT_EQ(money_for("input: 0.000000000001", {.input = 1}), 1);
  EXPECT_EQ(money_for("input: 0, output: 0", {.input = 9, .output = 9}), 0);
  EXPECT_EQ(money_for("input: 1e6, output: 1e6",
                      {.input = detail::kMaxAmount, .output = detail::kMaxAmount}),
            detail::kMaxAmount);
}

TEST(Prices, EachKindOfTokenHasItsOwn) {
  const server::Tokens tokens{.input = 1110, .output = 1, .cache_read = 1000, .cache_write = 100};
  EXPECT_EQ(money_for("input: $2.5, cached_input: .25, cache_write: 3.125, output: 10", tokens),
            598);
  EXPECT_EQ(money_for("input: 2, output: 10", tokens), 2230);
  EXPECT_EQ(cost_of(tokens, nullptr).find("uncached_tokens"), 111);
}

TEST(Prices, MatchWholeNumberArithmetic) {
  std::mt19937_64 random(16);
  for (int i = 0; i < 300; ++i) {
    const auto thousandths = static_cast<std::int64_t>(random() % 100'000);
    const auto tokens = static_cast<std::int64_t>(random() % 10'000'000);
    const std::string price = std::to_string(thousandths) + "e-3";
    EXPECT_EQ(money_for("input: " + price, {.input = tokens}), (thousandths * tokens + 999) / 1000)
        << price;
  }
}

TEST(Prices, ABadOneIsNamedWithItsLine) {
  for (const auto& [price, complaint] :
       std::vector<std::pair<std::string, std::string>>{{"-1", "is negative"},
                                                        {"$-1", "is negative"},
                                                        {"-$1", "is negative"},
                                                        {"2,50", "is not a price"},
                                                        {"free", "is not a price"},
                                                        {".nan", "is not a price"},
                                                        {"1e-13", "is not a price"},
                                                        {"1e99", "is more than"},
                                                        {"", "has no value"}}) {
    EXPECT_THAT(refusal_of("rules: []\nprices:\n- input: 1\n  output: " + price),
                testing::AllOf(HasSubstr("f.yaml:4: prices[0].output"), HasSubstr(complaint)));
  }
  EXPECT_THAT(refusal_of("rules: []\nprices:\n- {output: 1}"),
              HasSubstr("f.yaml:3: prices[0].input: is missing"));
  EXPECT_THAT(refusal_of("rules: []\nprices:\n- input: 1\n  when: {model: {regex: '('}}"),
              HasSubstr("f.yaml:4: prices[0].when.model"));
}

TEST(Prices, OneThatCanNeverApplyGetsAWarning) {
  const std::string wide = "- {when: {model: {prefix: gpt-4o}}, input: 2}\n";
  const std::string narrow = "- {when: {model: {prefix: gpt-4o-mini}}, input: 1}\n";
  EXPECT_THAT(config_of("rules: []\nprices:\n" + narrow + wide + "- {input: 9}")->proxy_warnings,
              ElementsAre());
  for (const std::string& first : {wide, std::string("- {input: 9}\n")}) {
    EXPECT_THAT(
        config_of(absl::StrCat("rules: []\nprices:\n", first, narrow))->proxy_warnings,
        ElementsAre(HasSubstr("f.yaml:4: this price never applies, because the one at f.yaml:3")));
  }
}

TEST(Prices, AConditionOnAnAttributeThatNeverComesGetsAWarning) {
  EXPECT_THAT(config_of("rules: []\nprices: [{when: {modle: m, ip: a}, input: 1}]")->proxy_warnings,
              ElementsAre(HasSubstr(
                  "f.yaml:2: when: no call through the proxy has the attribute \"modle\"")));
}

TEST(Money, IsWrittenWithAnyCurrencySign) {
  for (const auto& [limit, millionths] :
       std::vector<std::pair<std::string, detail::Amount>>{{"$500", 500'000'000},
                                                           {"€0.25", 250'000},
                                                           {"12.50 €", 12'500'000},
                                                           {"£1.125", 1'125'000},
                                                           {"US$ 1_000", 1'000'000'000},
                                                           {"¥3", 3'000'000},
                                                           {"$0.000001", 1},
                                                           {"7000000", 7'000'000}}) {
    EXPECT_EQ(config_of(budget_of(limit))->compiled->rules()[0].spec().base.limit, millionths)
        << limit;
  }
  EXPECT_EQ(config_of(budget_of("$5", "Money"))->compiled->rules()[0].spec().unit, "money");
  EXPECT_EQ(config_of(budget_of("5", "Money"))->compiled->rules()[0].spec().unit, "Money");
}

TEST(Money, ThatCanBeMisreadIsRefusedOrGetsAWarning) {
  for (const char* limit :
       {"$1,000", "€1.000", "1 000 €", "$0.0000001", "$-5", "$", "$5k", "$2000000000"})
    EXPECT_THAT(refusal_of(budget_of(limit)), HasSubstr("f.yaml:5: rules[0].limit")) << limit;
  EXPECT_THAT(refusal_of(budget_of("$5", "tokens")), HasSubstr("needs unit: money"));
  EXPECT_THAT(config_of(budget_of("500") + "prices: [{input: 1}]")->warnings,
              ElementsAre(HasSubstr("f.yaml:5: limit: money counts millionths")));
}

TEST(Upstreams, ABadOneIsNamedWithItsLine) {
  const std::string start = "rules: []\nupstreams:\n- {name: a, url: 'http://a.example'}\n";
  for (const auto& [entry, complaint] : std::vector<std::pair<std::string, std::string>>{
           {"name: a, url: 'http://b.example'", "name: \"a\" is a duplicate"},
           {"url: 'http://b.example'", "name: is missing"},
           {"name: b", "url: is missing"},
           {"name: b, url: 'http://u:SECRET@b.example'", "url: must be like"},
           {"name: b, url: 'http://b.example', key_file: absent.key",
            "key_file: absent.key: cannot read"},
           {"name: b, url: 'http://b.example', key_header: X-Key", "key_header: has no effect"},
           {"name: b, url: 'http://b.example', when: {upstream: b}",
            "when.upstream: cannot be tested"}}) {
    EXPECT_THAT(
        refusal_of(absl::StrCat(start, "- {", entry, "}")),
        testing::AllOf(HasSubstr("f.yaml:4: upstreams[1]." + complaint), Not(HasSubstr("SECRET"))));
  }
}

TEST(ProxyWarnings, NameARuleThatWouldLimitNothing) {
  const std::string upstreams =
      "upstreams: [{name: a, url: 'http://a.example'}, {name: b, url: 'http://b.example'}]";
  const auto warnings = [](const std::string& fields, const std::string& sections) {
    return config_of("rules:\n- {name: r, algorithm: token_bucket, limit: 9, window: 1m, " +
                     fields + "}\n" + sections)
        ->proxy_warnings;
  };
  for (const auto& [fields, sections, complaint] : std::vector<std::array<std::string, 3>>{
           {"unit: token", "", "unit: the proxy never charges \"token\""},
           {"unit: tokens", "proxy: {models: false}", "unit: with models: false"},
           {"unit: money", "", "unit: the file has no prices"},
           {"key: upstream", "", "the attribute \"upstream\" is set only"},
           {"when: {upstream: c}", upstreams, "a condition on \"upstream\" holds for none"},
           {"key: model, adapt: true", upstreams, "adapt: this rule adapts for all upstreams"}}) {
    EXPECT_THAT(warnings(fields, sections),
                ElementsAre(HasSubstr("f.yaml:2: rule \"r\": " + complaint)));
  }
  for (const char* fields :
       {"unit: uncached_tokens, when: {upstream: b}", "unit: rows, when: {via: {not: proxy}}"})
    EXPECT_THAT(warnings(fields, upstreams), ElementsAre());
}

}  // namespace
}  // namespace sluice::test
