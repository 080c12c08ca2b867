#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

#include "admin/cells.h"
#include "admin/fields.h"
#include "admin/records.h"
#include "replay/csv.h"
#include "rules/scalars.h"
#include "support/text.h"

namespace sluice::admin {
namespace {

/// A spreadsheet may have a title above its headings.
constexpr std::int64_t kMostTitleRows = 10;
constexpr std::int64_t kMostLinesInRow = 50;

class CsvRecords {
 public:
  CsvRecords(std::string_view text, const Fields& fields) : rest_(text), fields_(fields) {}

  Records read() {
    find_headings();
    Records records;
    while (!rest_.empty()) {
      read_row();
      if (cells_ == headings_ || std::ranges::all_of(cells_, &std::string::empty)) continue;
      if (is_like_a_total())
        refuse("this looks like a spreadsheet's total; remove it, or if it is meant, move it up");
      records.push_back({.line = row_line_, .json = json::serialize(item())});
    }
    return records;
  }

 private:
  [[noreturn]] void refuse(const std::string& complaint) const {
    throw BadLine(row_line_, complaint);
  }

  [[nodiscard]] bool is_like_a_total() const {
    static const RE2 label("(?i)(grand )?totals?:?");
    return !cells_.empty() && RE2::FullMatch(cells_.front(), label) &&
           rest_.find_first_not_of(",;|\t\r\n ") == std::string_view::npos;
  }

  std::string_view next_line() {
    std::string_view line = rest_.substr(0, rest_.find_first_of("\r\n"));
    rest_.remove_prefix(line.size());
    line_was_ended_ = !rest_.empty();
    if (line_was_ended_) rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : 1);
    ++line_;
    if (!detail::is_utf8(line))
      throw BadLine(line_, "this is not UTF-8; save the file as CSV UTF-8");
    // Files that were joined have marks in the middle.
    if (line.starts_with("\xEF\xBB\xBF")) line.remove_prefix(3);
    return line;
  }

  /// The field's name, or kAttributeHeading and an attribute's; empty for any other heading.
  [[nodiscard]] std::string column_for(std::string_view heading) const {
    std::string name = from_cell(heading);
    if (name.starts_with(kAttributeHeading)) return name;
    name = detail::as_keyword(name);
    return name != "attributes" && std::ranges::count(fields_, name) > 0 ? name : "";
  }

  void find_headings() {
    while (!rest_.empty() && line_ <= kMostTitleRows && headings_.empty()) {
      const std::string_view line = next_line();
      std::ptrdiff_t most_known = 0;
      for (const char separator : {',', ';', '\t', '|'}) {
        replay::split_record(line, separator, cells_);
        const auto known = std::ranges::count_if(
            cells_, [this](const std::string& cell) { return !column_for(cell).empty(); });
        // A wrong separator leaves one long heading, which may well start like an attribute's.
        if (known == 0 ||
            std::pair(known, cells_.size()) <= std::pair(most_known, headings_.size()))
          continue;
        most_known = known;
        headings_ = cells_;
        separator_ = separator;
      }
    }
    if (headings_.empty())
      throw BadLine(1, "this is neither JSON nor CSV with the headings that --format csv writes");
    row_line_ = line_;
    for (const std::string& heading : headings_) add_column(heading);
  }

  void add_column(const std::string& heading) {
    std::string column = column_for(heading);
    if (column.empty() && !heading.empty()) {
      Fields known = fields_;
      std::ranges::replace(known, "attributes", "attributes.NAME");
      refuse(fmt::format("unknown column {}; {}", detail::in_quotes(heading),
                         detail::suggestion(heading, known)));
    }
    if (!column.empty() && std::ranges::count(columns_, column) > 0)
      refuse(fmt::format("column {} is there twice", detail::in_quotes(heading)));
    columns_.push_back(std::move(column));
  }

  void read_row() {
    std::string row(next_line());
    row_line_ = line_;
    while (!replay::split_record(row, separator_, cells_)) {
      if (rest_.empty() || line_ - row_line_ >= kMostLinesInRow) refuse("a quote is never closed");
      row.append("\n").append(next_line());
    }
  }

  [[nodiscard]] json::object item() const {
    // Some programs leave out the empty cells at a row's end, but they end the row.
    if (cells_.size() < columns_.size() && !line_was_ended_) refuse("the last row is cut short");
    json::object item{{"attributes", json::object()}};
    for (std::size_t i = 0; i < cells_.size(); ++i) {
      if (cells_[i].empty()) continue;
      if (i >= columns_.size() || columns_[i].empty())
        refuse(fmt::format("the cell {} has no heading", detail::in_quotes(cells_[i])));
      const std::string& column = columns_[i];
      json::value& field =
          column.starts_with(kAttributeHeading)
              ? item["attributes"].get_object()[column.substr(kAttributeHeading.size())]
              : item[column];
      field = value_of(column, cells_[i]);
    }
    // Only a null in JSON removes an override, never a cell that someone forgot.
    if (std::ranges::count(fields_, "limit") > 0 && !item.contains("limit"))
      refuse("limit is missing");
    return item;
  }

  [[nodiscard]] json::value value_of(const std::string& column, const std::string& cell) const {
    if (static const RE2 rounded(R"(\d([.,]\d+)?E\+\d\d)"); RE2::FullMatch(cell, rounded)) {
      refuse(fmt::format("{}: a spreadsheet may have rounded {}; format the column as text", column,
                         detail::in_quotes(cell)));
    }
    const std::string text = from_cell(cell);
    if (column != "limit" && column != "burst" && column != "for_ms") return json::string(text);
    try {
      return detail::parse_amount(text);
    } catch (const std::invalid_argument& error) {
      refuse(fmt::format("{}: {}", column, error.what()));
    }
  }

  std::string_view rest_;
  const Fields& fields_;
  std::int64_t line_ = 0;
  std::int64_t row_line_ = 0;
  bool line_was_ended_ = false;
  char separator_ = ',';
  std::vector<std::string> headings_;
  /// What each heading means. Empty for an empty heading.
  std::vector<std::string> columns_;
  std::vector<std::string> cells_;
};

}  // namespace

Records read_csv_records(std::string_view text, const Fields& fields) {
  return CsvRecords(text, fields).read();
}

}  // namespace sluice::admin
