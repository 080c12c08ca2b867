#include "replay/json_items.h"

#include <re2/re2.h>

#include <utility>

#include "replay/faults.h"

namespace sluice::replay {

bool JsonItems::suit(std::string_view start) {
  static const RE2 opening(R"(^\s*(\[\s*[{\]]|\{[ \t]*[\r\n]+\s*"))", RE2::Latin1);
  return RE2::PartialMatch(start, opening);
}

std::optional<std::string_view> JsonItems::next() {
  const bool found = skip_to_item();
  if (!found && !in_array_) return std::nullopt;
  ++number_;
  if (!found) {
    in_array_ = false;
    refuse_line("the file ends before the array does");
  }
  line_ = lines_.number() + 1;
  item_.clear();
  for (std::optional<std::size_t> end; !end && lines_.has_more();) {
    end = find_end(lines_.upcoming());
    const std::string_view piece = lines_.upcoming().substr(0, end.value_or(std::string::npos));
    item_.append(piece.substr(0, Lines::kLongest + 1 - item_.size()));
    lines_.skip(piece.size());
  }
  if (std::exchange(depth_, 0) > 0) {
    in_array_ = false;
    refuse_line("the file ends before this item does");
  }
  check_length(item_, "item");
  return item_;
}

bool JsonItems::skip_to_item() {
  for (; lines_.has_more(); lines_.skip(1)) {
    const char byte = lines_.upcoming().front();
    if (byte == (in_array_ ? ']' : '[')) {
      in_array_ = !in_array_;
    } else if (std::string_view(", \t\r\n").find(byte) == std::string_view::npos) {
      return true;
    }
  }
  return false;
}

std::optional<std::size_t> JsonItems::find_end(std::string_view text) {
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char byte = text[i];
    if (in_string_) {
      scan_string(byte);
    } else if (byte == '"') {
      in_string_ = true;
    } else if (byte == '{' || byte == '[') {
      ++depth_;
    } else if (depth_ == 0) {
      if (byte == ',' || byte == '\n' || (byte == ']' && in_array_)) return i;
    } else if ((byte == '}' || byte == ']') && --depth_ == 0) {
      return i + 1;
    }
  }
  return std::nullopt;
}

void JsonItems::scan_string(char byte) {
  // No string has a line break, so a missing quote does no harm beyond it.
  in_string_ = byte != '\n' && (escaped_ || byte != '"');
  escaped_ = in_string_ && !escaped_ && byte == '\\';
}

}  // namespace sluice::replay
