#include "tests/support/faults.h"

#include <map>

#include "tests/redis/helpers.h"
#include "tests/support/steady_load.h"

namespace sluice::test {
namespace {

constexpr std::size_t kSharedKeys = 10;
constexpr int kSharedLimit = 20;

class RedisFault : public testing::TestWithParam<std::string> {};

INSTANTIATE_TEST_SUITE_P(UnderLoad, RedisFault, testing::ValuesIn(fault_names()),
                         [](const auto& fault) { return fault.param; });

// Every request has a counter of its own, which shows how often it was charged. Every other one
// also draws on one of a few shared limits, which run out after the fault has begun.
Attributes request(std::size_t number) {
  Attributes attributes = {{"number", std::to_string(number)}};
  if (number % 2 == 1) attributes.set("shared", std::to_string(number / 2 % kSharedKeys));
  return attributes;
}

TEST_P(RedisFault, AnswersEveryCallChargesNoneTwiceAndRecovers) {
  const Fault fault = prepare_fault(GetParam(), 1200ms);
  Log log;
  const Limiter limiter(
      Store::redis(fault.url, log.options(fault.harmless ? 5000ms : 200ms)),
      {steady_rule(5, "own").key({"number"}).on_failure(OnFailure::deny),
       Rule::sliding_log("shared", kSharedLimit, 1h).key({"shared"}).on_failure(OnFailure::deny)});
  SteadyLoad load(limiter, 4ms, request);
  ASSERT_TRUE(load.await_exact(100));
  fault.strike();
  ASSERT_TRUE(load.await_exact(400));
  const std::vector<SteadyLoad::Sample>& samples = load.finish();

  std::map<std::size_t, int> admitted;
  for (std::size_t number = 0; number < samples.size(); ++number) {
    const SteadyLoad::Sample& sample = samples[number];
    ASSERT_EQ(sample.answers, 1);
    EXPECT_FALSE(sample.degraded && (sample.allowed || fault.harmless)) << number;
    const std::int64_t charges = 5 - exact_left(limiter, {{"number", std::to_string(number)}});
    EXPECT_LE(charges, 1) << number;
    if (fault.keeps_state && !sample.degraded) {
      EXPECT_EQ(charges, sample.allowed ? 1 : 0) << number;
    }
    if (number % 2 == 1 && sample.allowed) ++admitted[number / 2 % kSharedKeys];
  }
  for (std::size_t key = 0; fault.keeps_state && key < kSharedKeys; ++key) {
    EXPECT_LE(admitted[key], kSharedLimit);
    EXPECT_EQ(exact_left(limiter, {{"shared", std::to_string(key)}}), 0);
  }
  const bool noticed = std::ranges::any_of(samples, &SteadyLoad::Sample::degraded);
  EXPECT_TRUE(noticed || fault.harmless || GetParam().find("planned") != std::string::npos);
}

}  // namespace
}  // namespace sluice::test
