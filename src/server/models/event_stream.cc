#include "server/models/event_stream.h"

#include <algorithm>
#include <utility>

namespace sluice::server {

void EventStream::feed(std::string_view bytes, std::string& out) {
  while (!bytes.empty()) {
    if (std::exchange(after_return_, false) && bytes.front() == '\n') {
      // The second half of a CRLF shares the fate of the first.
      if (in_event_) {
        pass("\n", out);
      } else if (!last_was_hidden_) {
        out += '\n';
      }
      bytes.remove_prefix(1);
      continue;
    }
    const auto length = static_cast<std::size_t>(
        std::ranges::find_if(bytes, [](char byte) { return byte == '\n' || byte == '\r'; }) -
        bytes.begin());
    in_event_ = true;
    read_line_part(bytes.substr(0, length));
    pass(bytes.substr(0, length + 1), out);
    if (length == bytes.size()) return;
    after_return_ = bytes[length] == '\r';
    if (line_start_.empty()) end_event(out);
    line_start_.clear();
    bytes.remove_prefix(length + 1);
  }
}

void EventStream::read_line_part(std::string_view text) {
  constexpr std::string_view kData = "data:";
  const std::string_view start = text.substr(0, kData.size() - line_start_.size());
  line_start_ += start;
  if (line_start_ == kData) usage_.feed(text.substr(start.size()));
}

void EventStream::pass(std::string_view bytes, std::string& out) {
  constexpr std::size_t kLongestHeld = 65'536;
  too_long_ = too_long_ || held_.size() + bytes.size() > kLongestHeld;
  if (hides_usage_ && !too_long_) {
    held_ += bytes;
  } else {
    out.append(held_).append(bytes);
    held_.clear();
  }
}

void EventStream::end_event(std::string& out) {
  last_was_hidden_ = usage_.end_text() && hides_usage_ && !too_long_;
  if (!last_was_hidden_) out += held_;
  held_.clear();
  in_event_ = too_long_ = false;
}

void EventStream::finish(std::string& out) { end_event(out); }

}  // namespace sluice::server
