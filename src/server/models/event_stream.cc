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
    end_line(out);
    bytes.remove_prefix(length + 1);
  }
}

void EventStream::read_line_part(std::string_view text) {
  constexpr std::string_view kData = "data:";
  constexpr std::size_t kLongestKept = 16;
  const std::size_t before = line_start_.size();
  line_start_ += text.substr(0, kLongestKept - before);
  if (line_start_.starts_with(kData))
    usage_.feed(text.substr(kData.size() - std::min(before, kData.size())));
}

void EventStream::end_line(std::string& out) {
  if (line_start_.empty()) end_event(out);
  // The second is how llama.cpp sends one.
  if (line_start_ == "event: error" || line_start_.starts_with("error:")) usage_.note_error();
  line_start_.clear();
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
