// The fuzzer's targets, on a few thousand seeded inputs each.
#include "tests/server/parsers.h"

#include <absl/strings/escaping.h>
#include <gtest/gtest.h>

#include <random>

namespace sluice::test {

// NOLINTNEXTLINE(readability-identifier-naming): GoogleTest's name
void PrintTo(const Parser& parser, std::ostream* out) { *out << parser.name; }

namespace {

std::string damaged(std::string text, std::mt19937& random) {
  constexpr std::string_view kSigns = ",:;\"'[]{}&*?-#%\\ \r\n\t09e\xff";
  for (auto changes = 1 + (random() % 3); changes > 0 && !text.empty(); --changes) {
    const std::size_t place = random() % text.size();
    const std::string piece = random() % 4 == 0 ? text.substr(random() % text.size(), random() % 40)
                                                : std::string(1, kSigns[random() % kSigns.size()]);
    text.replace(place, random() % 3, piece);
  }
  return text;
}

class Parsers : public testing::TestWithParam<Parser> {};

TEST_P(Parsers, AcceptTheirSamples) {
  for (const std::string& sample : GetParam().samples)
    EXPECT_TRUE(GetParam().read(sample)) << sample;
}

TEST_P(Parsers, AcceptOrRefuseDamagedInput) {
  constexpr int kInputs = 1000;
  const Parser& parser = GetParam();
  std::mt19937 random(1);
  int accepted = 0;
  for (int i = 0; i < kInputs; ++i) {
    const std::string input = damaged(parser.samples[random() % parser.samples.size()], random);
    ASSERT_NO_THROW(accepted += parser.read(input) ? 1 : 0) << absl::CEscape(input);
  }
  EXPECT_GT(accepted, 0);
  EXPECT_LT(accepted, kInputs);
}

INSTANTIATE_TEST_SUITE_P(Each, Parsers, testing::ValuesIn(parsers()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace sluice::test
