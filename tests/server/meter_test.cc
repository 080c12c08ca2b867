#include "server/models/meter.h"

#include <gmock/gmock.h>
#include <zlib.h>

namespace sluice::test {
namespace {

constexpr const char* kUsageEvent =
    "data: {\"choices\":[],\"usage\":{\"prompt_tokens\":3,\"completion_tokens\":4}}\n\n";

std::string deflated(const std::string& plain) {
  uLongf size = compressBound(plain.size());
  std::string bytes(size, '\0');
  compress(reinterpret_cast<Bytef*>(bytes.data()), &size,
           reinterpret_cast<const Bytef*>(plain.data()), plain.size());
  bytes.resize(size);
  return bytes;
}

struct Passed {
  std::string bytes;
  std::size_t pieces = 0;
  std::size_t longest_piece = 0;
  detail::Amount output_tokens = 0;
  bool failed = false;
};

Passed pass_compressed(std::string body, bool hides_usage) {
  server::Head reply;
  reply.add("Content-Type", "text/event-stream");
  reply.add("Content-Encoding", "deflate");
  const server::ProxyPolicy policy;
  server::Meter meter(*server::find_model_route("/v1/chat/completions"), policy, reply,
                      hides_usage);
  Passed passed;
  while (!passed.failed && meter.has_more(body)) {
    const std::optional<std::string> piece = meter.pass(body, true);
    passed.failed = !piece;
    passed.bytes += piece.value_or("");
    passed.longest_piece = std::max(passed.longest_piece, piece.value_or("").size());
    ++passed.pieces;
  }
  passed.output_tokens = meter.usage().charge({}).tokens.output;
  return passed;
}

TEST(Meter, ExpandsAHighlyCompressedReplyInSmallPieces) {
  const std::string comment = ":" + std::string(8 << 20, 'a') + "\n\n";
  const std::string body = deflated(comment + kUsageEvent);

  const Passed rewritten = pass_compressed(body, true);
  EXPECT_TRUE(rewritten.bytes == comment);
  // One piece, and the start of an event that was held back in case it was the usage.
  EXPECT_LE(rewritten.longest_piece, 16'384 + 65'536);
  EXPECT_EQ(rewritten.output_tokens, 4);

  const Passed untouched = pass_compressed(body, false);
  EXPECT_TRUE(untouched.bytes == body);
  EXPECT_GT(untouched.pieces, comment.size() / 16'384);
  EXPECT_EQ(untouched.output_tokens, 4);
}

TEST(Meter, LosesNothingWhereAPieceOrAMemberEnds) {
  for (std::size_t length = 16'380; length < 16'390; ++length) {
    const std::string comment = ":" + std::string(length - 3, 'a') + "\n\n";
    const Passed passed = pass_compressed(deflated(comment) + deflated(kUsageEvent), true);
    EXPECT_TRUE(passed.bytes == comment) << length;
    EXPECT_EQ(passed.output_tokens, 4) << length;
  }
}

TEST(Meter, PassesACorruptReplyOnUnlessItMustBeRewritten) {
  const std::string body = deflated(std::string(100'000, '\n')) + "not compressed";
  EXPECT_EQ(pass_compressed(body, false).bytes, body);
  EXPECT_TRUE(pass_compressed(body, true).failed);
}

}  // namespace
}  // namespace sluice::test
