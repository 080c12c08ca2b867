#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "replay/entries.h"
#include "replay/request_builder.h"

namespace sluice::replay {

/// A trace in CSV: its headings, and then its rows.
class CsvTable {
 public:
  explicit CsvTable(RequestBuilder& builder) : builder_(builder) {}

  /// Whether one of the line's cells names a time, with at least this rank.
  bool is_headings(std::string_view line, int least_rank);
  /// Takes the line that `is_headings` last agreed to. Throws std::runtime_error if it is unfit.
  void adopt_headings(std::int64_t line);
  /// Hands the cells to the builder. Returns false for a row without a request.
  bool read_row(std::string_view line, Entries& entries);

  [[nodiscard]] Commas commas() const {
    return separator_ == ',' ? Commas::group_thousands : Commas::may_be_decimal;
  }

 private:
  RequestBuilder& builder_;
  char separator_ = ',';
  std::vector<std::string> headings_;
  std::vector<const Meanings*> columns_;
  std::vector<std::string> cells_;
};

/// Throws wire::BadRequest for what a spreadsheet makes of a date that has lost its format.
void check_not_day_count(const std::string& time);

}  // namespace sluice::replay
