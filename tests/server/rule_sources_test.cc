#include <gmock/gmock.h>

#include "server/config/config.h"
#include "sluice/error.h"

namespace sluice::test {
namespace {

/// What is said of a file whose second rule has these options.
std::string complaint_about(const std::string& options) {
  try {
    std::ignore = server::parse_config(
        "attributes: {h: {header: X}, q: {query: q}, c: {cookie: c}, p: {path: '/{p}'},\n"
        "             claimed: {claim: n}, hashed: {claim: n, secret: true}}\n"
        "rules:\n  - {name: first, algorithm: concurrency, limit: 1}\n  - {name: r, limit: 1, " +
            options + "}\n",
        "f.yaml", server::Credentials::skip);
    return "nothing";
  } catch (const ConfigError& error) {
    return error.what();
  }
}

std::string monthly(const std::string& options) {
  return "algorithm: fixed_window, window: 1mo, " + options;
}

TEST(RuleSources, ThatAnEndClientCouldSetAreRefused) {
  for (const std::string option : {"limit_from", "anchor_from"}) {
    const std::string start = monthly(option + ": ");
    for (const char* name : {"h", "q", "c", "p", "path", "method", "host", "ip", "model", "api_key",
                             "domain", "remote_address"}) {
      EXPECT_THAT(complaint_about(start + name),
                  testing::AllOf(testing::StartsWith("f.yaml:5: rules[1]." + option),
                                 testing::HasSubstr("an end client could choose it")));
    }
    EXPECT_THAT(complaint_about(start + "hashed"), testing::HasSubstr("only its hash"));
    EXPECT_EQ(complaint_about(start + "claimed"), "nothing");
    EXPECT_EQ(complaint_about(start + "stated_by_the_caller"), "nothing");
  }
}

TEST(RuleSources, ThatCanHaveNoEffectAreRefused) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {monthly("key: user, ignore_case: email"), "ignore_case: \"email\" is not in"},
      {monthly("key: c, ignore_case: c"), "ignore_case: \"c\" is secret"},
      {monthly(R"(limit_from: "a\nb")"), "limit_from: must be one line"},
      {monthly("anchor_from: ") + std::string(129, 'a'), "anchor_from: must be one line"},
      {monthly("anchor_from: a, limit_from: a"), "anchor_from: names the same"},
      {monthly("anchor_from: a, overrides: [{when: {x: y}, window: 1d}]"),
       "overrides[0].window: must be a number of months"},
      {"algorithm: fixed_window, window: 30d, anchor_from: a", "anchor_from: needs a window of"},
      {"algorithm: concurrency, anchor_from: a", "anchor_from: belongs to fixed_window"}};
  for (const auto& [options, text] : cases)
    EXPECT_THAT(complaint_about(options), testing::HasSubstr("f.yaml:5: rules[1]." + text));
}

TEST(RuleSources, InAnApiKeysEntryMustBeReadable) {
  const std::string file = "api_keys: [{sha256: " + std::string(64, 'a') +
                           ", quota: lots}]\nrules: [{name: r, limit: 1, limit_from: quota, " +
                           monthly("}]");
  EXPECT_THAT([&] { server::parse_config(file, "f.yaml", server::Credentials::read); },
              testing::ThrowsMessage<ConfigError>(
                  testing::HasSubstr("f.yaml:1: api_keys: an entry has quota: \"lots\"")));
}

}  // namespace
}  // namespace sluice::test
