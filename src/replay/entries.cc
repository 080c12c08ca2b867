#include "replay/entries.h"

#include "replay/faults.h"

namespace sluice::replay {

Entries::Entries(const std::string& path) : lines_(path) {
  if (JsonItems::suit(lines_.upcoming())) items_.emplace(lines_);
}

std::optional<std::string_view> Entries::next() {
  if (items_) {
    const std::optional<std::string_view> item = items_->next();
    return item ? unwrapper_.unwrap(*item).value_or("") : item;
  }
  continuations_ = 0;
  while (const std::optional<std::string_view> read = lines_.next()) {
    std::string_view line = *read;
    first_line_ = lines_.number();
    check_length(line);
    // Files that were joined have marks in the middle.
    if (line.starts_with("\xEF\xBB\xBF")) line.remove_prefix(3);
    if (!unwraps_ || !Unwrapper::may_be_wrapped(line)) return line;
    if (const std::optional<std::string_view> inner = unwrapper_.unwrap(line)) {
      check_length(*inner);
      return inner;
    }
  }
  if (unwrapper_.drop_pieces()) refuse_line("the file ends inside a line that a container split");
  return std::nullopt;
}

std::optional<std::string_view> Entries::continuation() {
  const std::optional<std::string_view> line = lines_.next();
  if (!line) return std::nullopt;
  ++continuations_;
  return unwraps_ ? unwrapper_.unwrap(*line).value_or("") : line;
}

}  // namespace sluice::replay
