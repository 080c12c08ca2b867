#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "replay/access_log.h"
#include "replay/request_builder.h"

namespace sluice::replay {

/// The lines of the access logs that are plain text.
class TextLog {
 public:
  explicit TextLog(RequestBuilder& builder);

  [[nodiscard]] static bool fits(std::string_view line);
  /// Hands the line's fields to the builder. Nothing if it is in none of the formats.
  std::optional<AccessLine> read(std::string_view line);

 private:
  struct Column {
    std::string name;
    std::string_view AccessLine::* member;
    const Meanings* meanings = nullptr;
  };

  /// Tells the builder of the fields that have their first value.
  void report_found(const AccessLine& line);

  RequestBuilder& builder_;
  std::vector<Column> used_;
  std::vector<Column> unseen_;
  bool needs_whole_line_ = false;
  std::int64_t lines_read_ = 0;
};

}  // namespace sluice::replay
