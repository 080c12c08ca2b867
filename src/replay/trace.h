#pragma once

#include <array>
#include <string>
#include <vector>

#include "replay/fields.h"
#include "replay/lines.h"
#include "replay/times.h"
#include "wire/requests.h"

namespace sluice::replay {

struct Event {
  detail::Micros time = 0;
  wire::AcquireRequest request;
};

/// The requests in an access log, JSON Lines or CSV. The first line that fits one picks the format.
class Trace {
 public:
  Trace(const std::string& path, Fields fields, TimeSettings times);

  /// Returns false at the end. For an unreadable line it throws wire::BadRequest, and can go on.
  bool next(Event& event);

  [[nodiscard]] const Lines& lines() const { return lines_; }
  /// Where the latest request began. A row of CSV may go on for more lines.
  [[nodiscard]] std::int64_t first_line() const { return first_line_; }
  [[nodiscard]] std::int64_t title_rows() const { return title_rows_; }
  [[nodiscard]] const TimeReader& times() const { return times_; }

 private:
  enum class Format : std::uint8_t { unknown, access_log, json, csv };

  /// Returns whether the line holds a request rather than headings.
  bool choose_format(std::string_view line);
  /// Takes the line for headings. Nothing if no column is a time.
  std::optional<char> separator_of_headings(std::string_view line);
  void check_headings() const;
  void read_access(std::string_view line, Event& event);
  void read_json(std::string_view line, Event& event);
  /// Returns false for a row without a request.
  bool read_row(std::string_view line, Event& event);

  Lines lines_;
  Fields fields_;
  TimeReader times_;
  Format format_ = Format::unknown;
  /// For CSV, one for each column; for an access log, one for each of its fields.
  std::vector<Fields::Field> columns_;
  bool needs_whole_line_ = false;
  char separator_ = ',';
  std::int64_t first_line_ = 0;
  std::int64_t title_rows_ = 0;
  std::vector<std::string> headings_;
  std::vector<std::string> cells_;
};

}  // namespace sluice::replay
