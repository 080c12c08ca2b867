#include "server/proxy/meter.h"

#include <zlib.h>

#include <array>
#include <new>

namespace sluice::server {
namespace {

bool is_event_stream(const Head& reply) {
  std::string_view type = reply.find("Content-Type").value_or("");
  return equal_ignoring_case(trimmed(take_until(type, ';')), "text/event-stream");
}

}  // namespace

class Meter::Inflater {
 public:
  Inflater() {
    constexpr int kGzipOrZlib = MAX_WBITS + 32;
    if (inflateInit2_(&stream_, kGzipOrZlib, ZLIB_VERSION, sizeof stream_) != Z_OK)
      throw std::bad_alloc();
  }
  ~Inflater() { inflateEnd(&stream_); }

  template <typename Take>
  bool feed(std::string& bytes, Take take) {
    std::array<char, 16'384> plain{};
    stream_.next_in = reinterpret_cast<Bytef*>(bytes.data());
    stream_.avail_in = static_cast<uInt>(bytes.size());
    do {
      stream_.next_out = reinterpret_cast<Bytef*>(plain.data());
      stream_.avail_out = plain.size();
      const int status = inflate(&stream_, Z_NO_FLUSH);
      if (status < 0 && status != Z_BUF_ERROR) return false;
      if (status == Z_NEED_DICT) return false;
      take(std::string_view(plain.data(), plain.size() - stream_.avail_out));
      if (status == Z_STREAM_END) inflateReset(&stream_);
    } while (stream_.avail_in > 0 || stream_.avail_out == 0);
    return true;
  }

 private:
  z_stream stream_{};
};

Meter::Meter(ModelApi api, const ProxyPolicy& policy, const Head& reply, bool added_usage)
    : usage_(api, policy, is_event_stream(reply)) {
  const std::string_view coding = reply.find("Content-Encoding").value_or("identity");
  if (equal_ignoring_case(coding, "gzip") || equal_ignoring_case(coding, "deflate"))
    inflater_ = std::make_unique<Inflater>();
  readable_ = inflater_ || equal_ignoring_case(coding, "identity");
  if (!readable_ || !is_event_stream(reply)) return;
  rewrites_ = added_usage;
  events_.emplace(usage_, rewrites_);
}

Meter::~Meter() = default;

bool Meter::pass(std::string& piece, bool last) {
  if (!readable_) return true;
  std::string out;
  const auto read = [&](std::string_view plain) {
    events_ ? events_->feed(plain, out) : usage_.feed(plain);
    if (!rewrites_) out.clear();
  };
  if (inflater_) {
    readable_ = inflater_->feed(piece, read);
  } else {
    read(piece);
  }
  if (last && readable_) {
    events_ ? events_->finish(out) : static_cast<void>(usage_.end_text());
    usage_.end_reply();
  }
  if (rewrites_) piece = std::move(out);
  return readable_ || !rewrites_;
}

}  // namespace sluice::server
