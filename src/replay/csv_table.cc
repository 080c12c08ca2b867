#include "replay/csv_table.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

#include "replay/csv.h"
#include "replay/faults.h"
#include "support/text.h"

namespace sluice::replay {

bool CsvTable::is_headings(std::string_view line, int least_rank) {
  const auto names_time = [&](const std::string& heading) {
    return std::ranges::any_of(builder_.fields().find(heading), [&](const Meaning& meaning) {
      return meaning.use == Meaning::Use::time && meaning.rank >= least_rank;
    });
  };
  return std::ranges::any_of(std::string_view(",;\t|"), [&](char separator) {
    separator_ = separator;
    split_record(line.substr(0, Lines::kLongest), separator, headings_);
    return std::ranges::any_of(headings_, names_time);
  });
}

void CsvTable::adopt_headings(std::int64_t line) {
  Meanings seen;
  for (const std::string& heading : headings_) {
    columns_.push_back(&builder_.meet(heading));
    for (const Meaning& meaning : *columns_.back()) {
      if (meaning.use == Meaning::Use::time || meaning.rank < Meaning::kPlain) continue;
      if (std::ranges::count(seen, meaning) > 0) {
        throw std::runtime_error(fmt::format(
            "line {}: column {} is a duplicate of an earlier one; remove or rename one, or choose "
            "with --map",
            line, detail::in_quotes(heading)));
      }
      seen.push_back(meaning);
    }
  }
  if (const std::vector<std::string> unmet = builder_.unmet_mappings(); !unmet.empty())
    throw std::runtime_error(fmt::format("line {}: {}", line, unmet.front()));
}

bool CsvTable::read_row(std::string_view line, Entries& entries) {
  std::string joined;
  for (bool whole = split_record(line, separator_, cells_); !whole;) {
    if (joined.empty()) joined = line;
    const bool too_long = entries.line_count() > 50 || joined.size() > Lines::kLongest;
    const std::optional<std::string_view> more = too_long ? std::nullopt : entries.continuation();
    if (!more)
      refuse_line(fmt::format("a quote is never closed, so the lines up to {} are left out",
                              entries.lines().number()));
    joined.append("\n").append(*more);
    whole = more->find('"') != std::string_view::npos && split_record(joined, separator_, cells_);
  }
  if (cells_ == headings_) return false;
  while (!cells_.empty() && cells_.back().empty()) cells_.pop_back();
  if (cells_.size() > columns_.size())
    refuse_line(
        fmt::format("the row has {} cells under {} headings", cells_.size(), columns_.size()));
  for (std::size_t i = 0; i < cells_.size(); ++i) builder_.add(*columns_[i], cells_[i]);
  return !cells_.empty();
}

void check_not_day_count(const std::string& time) {
  static const RE2 serial(R"(4\d{4}[.,]\d{7,})");
  if (!time.starts_with('4') || !RE2::FullMatch(time, serial)) return;
  refuse_line(fmt::format(
      "time {} could be a spreadsheet's count of days; format the column as yyyy-mm-dd hh:mm:ss",
      detail::in_quotes(time)));
}

}  // namespace sluice::replay
