#include "server/http/content_coding.h"

#define ZLIB_CONST
#include <fmt/format.h>
#include <zlib.h>
#include <zstd.h>

#include <array>
#include <new>

#include "server/http/message.h"

namespace sluice::server {
namespace {

class ZlibDecompressor final : public Decompressor {
 public:
  ZlibDecompressor() {
    constexpr int kGzipOrZlib = MAX_WBITS + 32;
    if (inflateInit2_(&stream_, kGzipOrZlib, ZLIB_VERSION, sizeof stream_) != Z_OK)
      throw std::bad_alloc();
  }
  ~ZlibDecompressor() override { inflateEnd(&stream_); }

  std::optional<std::string_view> expand(std::string_view& bytes, std::span<char> plain) override {
    stream_.next_in = reinterpret_cast<const Bytef*>(bytes.data());
    stream_.avail_in = static_cast<uInt>(bytes.size());
    stream_.next_out = reinterpret_cast<Bytef*>(plain.data());
    stream_.avail_out = static_cast<uInt>(plain.size());
    const int status = inflate(&stream_, Z_NO_FLUSH);
    if ((status < 0 && status != Z_BUF_ERROR) || status == Z_NEED_DICT) return std::nullopt;
    bytes.remove_prefix(bytes.size() - stream_.avail_in);
    note_step(stream_.avail_out == 0, status == Z_STREAM_END);
    const std::string_view filled(plain.data(), plain.size() - stream_.avail_out);
    if (status == Z_STREAM_END) inflateReset(&stream_);
    return filled;
  }

 private:
  z_stream stream_{};
};

class ZstdDecompressor final : public Decompressor {
 public:
  ZstdDecompressor() {
    if (!context_) throw std::bad_alloc();
    // 8 MiB, the largest window that RFC 9659 allows in HTTP.
    ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax, 23);
  }

  std::optional<std::string_view> expand(std::string_view& bytes, std::span<char> plain) override {
    ZSTD_inBuffer in{.src = bytes.data(), .size = bytes.size(), .pos = 0};
    ZSTD_outBuffer out{.dst = plain.data(), .size = plain.size(), .pos = 0};
    // An empty step after a frame's end would look like the start of another.
    if (bytes.empty() && !may_hold_output()) return std::string_view();
    const std::size_t wanted = ZSTD_decompressStream(context_.get(), &out, &in);
    if (ZSTD_isError(wanted) != 0) return std::nullopt;
    bytes.remove_prefix(in.pos);
    note_step(out.pos == out.size, wanted == 0);
    return std::string_view(plain.data(), out.pos);
  }

 private:
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
};

}  // namespace

Coding coding_of(const Head& head) {
  const auto names = head.all("Content-Encoding");
  if (names.empty()) return Coding::identity;
  const auto is = [&](std::string_view name) {
    return names.size() == 1 && equal_ignoring_case(names.front(), name);
  };
  if (is("identity") || is("")) return Coding::identity;
  if (is("gzip") || is("x-gzip") || is("deflate")) return Coding::zlib;
  return is("zstd") ? Coding::zstd : Coding::other;
}

std::unique_ptr<Decompressor> make_decompressor(Coding coding) {
  if (coding == Coding::zlib) return std::make_unique<ZlibDecompressor>();
  if (coding == Coding::zstd) return std::make_unique<ZstdDecompressor>();
  return nullptr;
}

HeldBody decompressed(std::string_view body, Coding coding, std::size_t most_bytes) {
  const std::unique_ptr<Decompressor> decompressor = make_decompressor(coding);
  if (!decompressor) throw Refusal(415, "Content-Encoding must be one of gzip, deflate and zstd");
  HeldBody plain{.claim = std::make_shared<BodyClaim>()};
  std::array<char, 65'536> space{};
  while (!body.empty() || decompressor->may_hold_output()) {
    const std::optional<std::string_view> piece = decompressor->expand(body, space);
    if (!piece) throw Refusal(400, "the body is not compressed as its Content-Encoding says");
    const std::size_t size = plain.bytes.size() + piece->size();
    if (size > most_bytes) {
      throw Refusal(413, fmt::format("body is larger than {} bytes once decompressed", most_bytes),
                    "body");
    }
    if (size > BodyClaim::kFreeBytes && !plain.claim->grow_to(size))
      throw Refusal(503, BodyClaim::kRefusal);
    plain.bytes += *piece;
  }
  if (!decompressor->at_end()) throw Refusal(400, "the compressed body ends too early");
  return plain;
}

}  // namespace sluice::server
