#include "wire/replies.h"

#include <gtest/gtest.h>

#include <boost/json/serialize.hpp>

#include "sluice/sluice.h"
#include "support/append.h"

namespace sluice::test {
namespace {

TEST(Replies, TakeNumbersOfAnySize) {
  std::string out = "(";
  detail::append_all(out, INT64_MIN, " ", UINT64_MAX, std::string_view(), " ", 0);
  EXPECT_EQ(out, "(-9223372036854775808 18446744073709551615 0");
}

TEST(Replies, EscapeEachAsciiByteAsBoostDoes) {
  for (int byte = 0; byte < 128; ++byte) {
    const std::string text = {'a', static_cast<char>(byte)};
    EXPECT_EQ(wire::json_string(text), boost::json::serialize(boost::json::string_view(text)));
  }
}

TEST(Replies, KeepUtf8AndEscapeOtherBytes) {
  EXPECT_EQ(wire::json_string("é 世"), R"("é 世")");
  EXPECT_EQ(wire::json_string("\"a\xFF"), R"("%22a%FF")");
}

TEST(Replies, ListEveryLimit) {
  const std::chrono::seconds window(1);
  const Limiter limiter(
      Store::memory(MemoryOptions().clock(ManualClock())),
      {Rule::sliding_log(R"("a")", 2, window), Rule::sliding_log("b", 3, window).shadow()});
  EXPECT_EQ(wire::write_decision(limiter.acquire({}), {.renew_after = window, .text = "T"}),
            R"({"allowed":true,"reason":"ok","retry_after_ms":0,"wait_ms":0,"degraded":false,)"
            R"("ticket":"T","renew_after_ms":1000,"limits":[)"
            R"({"name":"\"a\"","allowed":true,"limit":2,"used":1,"remaining":1,)"
            R"("reset_after_ms":1000},)"
            R"({"name":"b","allowed":true,"limit":3,"used":1,"remaining":2,"reset_after_ms":1000,)"
            R"("shadow":true}]})");
}

}  // namespace
}  // namespace sluice::test
