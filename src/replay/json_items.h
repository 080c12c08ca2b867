#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "replay/lines.h"

namespace sluice::replay {

/// Cuts a JSON array of any size into its items, or a run of indented objects into each. It only
/// finds where they end, so one that is not valid spoils no other.
class JsonItems {
 public:
  /// Whether a file that starts like this needs it.
  static bool suit(std::string_view start);

  explicit JsonItems(Lines& lines) : lines_(lines) {}

  /// Valid until the next call. Throws wire::BadRequest, and can then go on.
  std::optional<std::string_view> next();
  /// Where the latest item began.
  [[nodiscard]] std::int64_t line() const { return line_; }
  /// From 1.
  [[nodiscard]] std::int64_t number() const { return number_; }

 private:
  /// Returns false at the end.
  bool skip_to_item();
  /// Returns how many of these bytes the item has, if it ends among them.
  std::optional<std::size_t> find_end(std::string_view text);
  void scan_string(char byte);

  Lines& lines_;
  std::string item_;
  std::int64_t line_ = 0;
  std::int64_t number_ = 0;
  bool in_array_ = false;
  std::int64_t depth_ = 0;
  bool in_string_ = false;
  bool escaped_ = false;
};

}  // namespace sluice::replay
