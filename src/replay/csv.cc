#include "replay/csv.h"

#include <absl/strings/ascii.h>

namespace sluice::replay {

bool split_record(std::string_view record, char separator, std::vector<std::string>& cells) {
  cells.assign(1, "");
  bool quoted = false;
  for (std::size_t i = 0; i < record.size(); ++i) {
    const char byte = record[i];
    std::string& cell = cells.back();
    if (byte == '"' && quoted) {
      quoted = record.substr(i + 1).starts_with('"');
      if (quoted) cell += record[++i];
    } else if (byte == '"' && cell.empty()) {
      quoted = true;
    } else if (byte == separator && !quoted) {
      cells.emplace_back();
    } else if (byte != ' ' || !cell.empty()) {
      cell += byte;
    }
  }
  for (std::string& cell : cells) absl::StripAsciiWhitespace(&cell);
  return !quoted;
}

}  // namespace sluice::replay
