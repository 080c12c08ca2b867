#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "replay/containers.h"
#include "replay/json_items.h"
#include "replay/lines.h"

namespace sluice::replay {

/// The texts in a file that may each be a request: its lines, out of any container's wrapping, or
/// the items of its JSON array.
class Entries {
 public:
  explicit Entries(const std::string& path);
  Entries(const Entries&) = delete;
  Entries& operator=(const Entries&) = delete;

  /// Valid until the next call. Throws wire::BadRequest, and can then go on.
  std::optional<std::string_view> next();
  /// The next line, for an entry that goes on.
  std::optional<std::string_view> continuation();
  /// For a table, whose rows might look wrapped.
  void stop_unwrapping() { unwraps_ = false; }

  [[nodiscard]] const Lines& lines() const { return lines_; }
  /// Where the latest entry began.
  [[nodiscard]] std::int64_t first_line() const { return items_ ? items_->line() : first_line_; }
  /// How many lines it has. An item counts as one.
  [[nodiscard]] std::int64_t line_count() const { return 1 + continuations_; }
  /// Its place in the array, if the file is one.
  [[nodiscard]] std::optional<std::int64_t> item() const {
    return items_ ? std::optional(items_->number()) : std::nullopt;
  }

 private:
  Lines lines_;
  std::optional<JsonItems> items_;
  Unwrapper unwrapper_;
  bool unwraps_ = true;
  std::int64_t first_line_ = 0;
  std::int64_t continuations_ = 0;
};

}  // namespace sluice::replay
