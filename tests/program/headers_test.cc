#include "server/common/limit_headers.h"
#include "tests/conformance/fixture.h"

namespace sluice::test {
namespace {

std::string headers_of(const Decision& decision, bool legacy = false) {
  server::Response response;
  server::add_limit_headers(response, decision, legacy);
  return response.headers;
}

TEST(LimitHeaders, RetryAfterRoundsUpAndNoFurther) {
  for (const auto wait : {1200ms, 2000ms}) {
    const Limiter limiter(Store::memory(MemoryOptions().clock(ManualClock())),
                          {Rule::sliding_log("r", 1, wait)});
    EXPECT_TRUE(limiter.acquire({}).allowed());
    EXPECT_THAT(headers_of(limiter.acquire({})), testing::StartsWith("Retry-After: 2\r\n"));
  }
}

TEST(LimitHeaders, StayWithinTheDraft) {
  const Limiter limiter(Store::memory(MemoryOptions().clock(ManualClock())),
                        {Rule::sliding_log("huge", 1'000'000'000'000'000, 1h),
                         Rule::sliding_log("brief", 1, 1500ms)});
  EXPECT_TRUE(limiter.acquire({}).allowed());
  EXPECT_EQ(headers_of(limiter.acquire({}), true),
            "Retry-After: 2\r\n"
            "RateLimit-Policy: \"huge\";q=999999999999999;w=3600, \"brief\";q=1\r\n"
            "RateLimit: \"huge\";r=999999999999999, \"brief\";r=0;t=2\r\n"
            "X-RateLimit-Limit: 1\r\nX-RateLimit-Remaining: 0\r\nX-RateLimit-Reset: 2\r\n");
}

}  // namespace
}  // namespace sluice::test
