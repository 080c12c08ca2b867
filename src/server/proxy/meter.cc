#include "server/proxy/meter.h"

#define ZLIB_CONST
#include <zlib.h>

#include <array>
#include <new>
#include <span>
#include <utility>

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

  /// Fills `plain` as far as `bytes` go, and returns the part filled. `bytes` keeps what was not
  /// used. Nothing if they are corrupt.
  std::optional<std::string_view> expand(std::string_view& bytes, std::span<char> plain) {
    stream_.next_in = reinterpret_cast<const Bytef*>(bytes.data());
    stream_.avail_in = static_cast<uInt>(bytes.size());
    stream_.next_out = reinterpret_cast<Bytef*>(plain.data());
    stream_.avail_out = static_cast<uInt>(plain.size());
    const int status = inflate(&stream_, Z_NO_FLUSH);
    if ((status < 0 && status != Z_BUF_ERROR) || status == Z_NEED_DICT) return std::nullopt;
    bytes.remove_prefix(bytes.size() - stream_.avail_in);
    may_hold_output_ = stream_.avail_out == 0 && status != Z_STREAM_END;
    const std::string_view filled(plain.data(), plain.size() - stream_.avail_out);
    if (status == Z_STREAM_END) inflateReset(&stream_);
    return filled;
  }

  [[nodiscard]] bool may_hold_output() const { return may_hold_output_; }

 private:
  z_stream stream_{};
  bool may_hold_output_ = false;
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

std::optional<std::string> Meter::pass(std::string& unread, bool complete) {
  if (!readable_) return std::exchange(unread, {});
  std::string rewritten;
  std::string taken;
  if (inflater_) {
    std::array<char, 16'384> space{};
    std::string_view rest = unread;
    const std::optional<std::string_view> plain = inflater_->expand(rest, space);
    readable_ = plain.has_value();
    if (plain) read(*plain, rewritten);
    taken = unread.substr(0, unread.size() - rest.size());
    unread.erase(0, taken.size());
  } else {
    taken = std::exchange(unread, {});
    read(taken, rewritten);
  }
  if (complete && readable_ && !has_more(unread)) {
    events_ ? events_->finish(rewritten) : static_cast<void>(usage_.end_text());
    usage_.end_reply();
  }
  if (!rewrites_) return taken;
  return readable_ ? std::optional(std::move(rewritten)) : std::nullopt;
}

bool Meter::has_more(std::string_view unread) const {
  return !unread.empty() || (readable_ && inflater_ && inflater_->may_hold_output());
}

void Meter::read(std::string_view plain, std::string& rewritten) {
  events_ ? events_->feed(plain, rewritten) : usage_.feed(plain);
}

}  // namespace sluice::server
