#include "replay/lines.h"

#include <gmock/gmock.h>

#include <filesystem>

#include "tests/support/process.h"

namespace sluice::test {
namespace {

std::ptrdiff_t open_files() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
}

TEST(Lines, ClosesAFileThatIsRefusedAtItsStart) {
  const TempFolder folder;
  const std::string half_a_surrogate_pair = folder.write("log", "\xFF\xFE\x01\xDC\x01\x01");
  const std::ptrdiff_t before = open_files();
  EXPECT_THAT([&] { const replay::Lines lines(half_a_surrogate_pair); },
              testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr("not valid UTF-16")));
  EXPECT_EQ(open_files(), before);
}

}  // namespace
}  // namespace sluice::test
