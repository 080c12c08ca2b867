#include "server/monitor/metrics.h"

#include <gmock/gmock.h>

namespace sluice::test {
namespace {

namespace metrics = server::metrics;

TEST(MetricsText, SortsAndEscapesLabels) {
  metrics::Registry registry;
  auto& calls = registry.add<metrics::Counter>("calls_total", "Calls.");
  calls.series({{"rule", "a\"b\\c\nd é"}, {"outcome", ""}}).add(3);
  EXPECT_EQ(registry.text(), R"(# HELP calls_total Calls.
# TYPE calls_total counter
calls_total{outcome="",rule="a\"b\\c\nd é"} 3
)");
}

TEST(MetricsText, LeavesOutAFamilyWithoutSeries) {
  metrics::Registry registry;
  auto& limits = registry.add<metrics::Gauge>("limit", "Limits.");
  limits.series({{"key", "a"}}).set(-2);
  EXPECT_THAT(registry.text(), testing::EndsWith("gauge\nlimit{key=\"a\"} -2\n"));
  limits.remove({{"key", "a"}});
  EXPECT_EQ(registry.text(), "");
}

TEST(MetricsText, CountsAValueInEveryBucketThatItDoesNotExceed) {
  metrics::Registry registry;
  metrics::Histogram& times =
      registry.add<metrics::Histogram>("time", "Times.").series({}, std::vector{0.0001, 0.5, 1.0});
  for (const double value : {0.25, 0.5, 2.0}) times.observe(value);
  EXPECT_EQ(registry.text(), R"(# HELP time Times.
# TYPE time histogram
time_bucket{le="0.0001"} 0
time_bucket{le="0.5"} 2
time_bucket{le="1"} 2
time_bucket{le="+Inf"} 3
time_sum 2.75
time_count 3
)");
}

TEST(MetricsCounter, NeverFalls) {
  metrics::Counter counter;
  counter.raise_to(5);
  counter.raise_to(4);
  EXPECT_EQ(counter.value(), 5U);
}

}  // namespace
}  // namespace sluice::test
