#include "server/models/meter.h"

#include <array>
#include <utility>

namespace sluice::server {

Meter::Meter(const ModelRoute& route, const ProxyPolicy& policy, const Head& reply,
             bool added_usage)
    : decompressor_(make_decompressor(coding_of(reply))),
      readable_(decompressor_ || coding_of(reply) == Coding::identity),
      rewrites_(readable_ && added_usage),
      usage_(route, policy) {}

std::optional<std::string> Meter::pass(std::string& unread, bool complete) {
  if (!readable_) return std::exchange(unread, {});
  std::string rewritten;
  std::string taken;
  if (decompressor_) {
    std::array<char, 16'384> space{};
    std::string_view rest = unread;
    const std::optional<std::string_view> plain = decompressor_->expand(rest, space);
    readable_ = plain.has_value();
    if (plain) read(*plain, rewritten);
    taken = unread.substr(0, unread.size() - rest.size());
    unread.erase(0, taken.size());
  } else {
    taken = std::exchange(unread, {});
    read(taken, rewritten);
  }
  if (complete && readable_ && !has_more(unread)) {
    events_.finish(rewritten);
    usage_.end_reply();
  }
  if (!rewrites_) return taken;
  return readable_ ? std::optional(std::move(rewritten)) : std::nullopt;
}

bool Meter::has_more(std::string_view unread) const {
  return !unread.empty() || (readable_ && decompressor_ && decompressor_->may_hold_output());
}

void Meter::read(std::string_view plain, std::string& rewritten) {
  if (framing_ == Framing::unknown) {
    // White space, and the bytes of a byte order mark.
    const std::string_view blank = plain.substr(0, plain.find_first_not_of(" \t\r\n\xEF\xBB\xBF"));
    rewritten += blank;
    plain.remove_prefix(blank.size());
    if (plain.empty()) return;
    framing_ = plain.front() == '{' || plain.front() == '[' ? Framing::json_texts : Framing::events;
  }
  if (framing_ == Framing::events) {
    events_.feed(plain, rewritten);
    return;
  }
  read_json_texts(plain);
  if (rewrites_) rewritten += plain;
}

// A text may span many lines, but the next one starts on a new line.
void Meter::read_json_texts(std::string_view plain) {
  while (!plain.empty()) {
    const std::string_view line = plain.substr(0, std::min(plain.find('\n'), plain.size() - 1) + 1);
    usage_.feed(line);
    if (usage_.text_is_whole()) usage_.end_text();
    plain.remove_prefix(line.size());
  }
}

}  // namespace sluice::server
