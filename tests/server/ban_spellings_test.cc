#include <gtest/gtest.h>

#include "server/identity/stated.h"
#include "sluice/sluice.h"
#include "wire/changes.h"

namespace sluice::server {
namespace {

TEST(BanSpellings, ALiftOverHttpRemovesABanThatTheLibraryStoredAsGiven) {
  const Limiter limiter(Store::memory(), {});
  const Attributes request = {{"method", "post"}};
  ASSERT_TRUE(limiter.set_bans({Ban(request)}).ok());
  ASSERT_FALSE(limiter.peek(request).allowed());

  const Config config;
  const std::vector<Ban> lifts = wire::read_bans(
      R"({"attributes": {"method": "post"}, "for_ms": 0})",
      [&](Attributes& attributes) { spell_as_usual(attributes, config); }, [](const Ban&) {});
  EXPECT_EQ(limiter.set_bans(lifts).changed(), 1);
  EXPECT_TRUE(limiter.peek(request).allowed());
}

}  // namespace
}  // namespace sluice::server
