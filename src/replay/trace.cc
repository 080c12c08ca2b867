#include "replay/trace.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

#include "replay/access_log.h"
#include "replay/csv.h"
#include "rules/scalars.h"
#include "support/access.h"
#include "support/text.h"

namespace sluice::replay {
namespace {

using Use = Fields::Field::Use;

/// The first three come before the time.
constexpr auto kAccessFields =
    std::to_array<std::pair<const char*, std::string_view AccessLine::*>>(
        {{"ip", &AccessLine::address},
         {"host", &AccessLine::host},
         {"user", &AccessLine::user},
         {"method", &AccessLine::method},
         {"path", &AccessLine::target},
         {"status", &AccessLine::status},
         {"referer", &AccessLine::referer},
         {"user_agent", &AccessLine::user_agent}});

[[noreturn]] void refuse_line(const std::string& complaint) {
  throw wire::BadRequest("", complaint);
}

void check_length(std::string_view line) {
  if (line.size() > Lines::kLongest)
    refuse_line(fmt::format("the line is longer than {} bytes", Lines::kLongest));
}

/// A date and a time of day in two fields make one time; otherwise the first field wins.
void add_time_field(std::string& time, std::string_view value) {
  const auto is_clock = [](std::string_view text) { return text.find(':') < 3; };
  const auto is_date = [](std::string_view text) {
    return text.size() <= 10 && text.find(':') == std::string_view::npos;
  };
  if (time.empty() || (is_date(time) && !value.empty() && !is_clock(value) && !is_date(value))) {
    time = value;
  } else if (is_date(time) &&
             (is_clock(value) || (time.size() == 8 && !value.empty() && value.size() <= 6))) {
    time.append(" ").append(value);
  } else if (is_clock(time) && is_date(value)) {
    time = fmt::format("{} {}", value, time);
  }
}

}  // namespace

Trace::Trace(const std::string& path, Fields fields, TimeSettings times)
    : lines_(path), fields_(std::move(fields)), times_(std::move(times)) {
  // A spreadsheet may have a title above its headings.
  std::string_view start = lines_.upcoming();
  for (std::int64_t rows = 0; rows < 10 && !start.empty(); ++rows) {
    const std::string_view line = start.substr(0, start.find_first_of("\r\n"));
    if (line.starts_with('{') || read_access_line(line, false)) return;
    if (separator_of_headings(line)) {
      while (title_rows_ < rows && lines_.next()) ++title_rows_;
      return;
    }
    start.remove_prefix(std::min(
        start.size(), line.size() + (start.substr(line.size()).starts_with("\r\n") ? 2 : 1)));
  }
}

bool Trace::next(Event& event) {
  detail::Access::data(event.request.attributes).clear();
  detail::Access::data(event.request.cost).clear();
  while (std::optional<std::string_view> line = lines_.next()) {
    first_line_ = lines_.number();
    check_length(*line);
    // Files that were joined have marks in the middle.
    if (line->starts_with("\xEF\xBB\xBF")) line->remove_prefix(3);
    const std::size_t start = line->find_first_not_of(" \t\r");
    if (start == std::string_view::npos || (line->starts_with('#') && format_ != Format::csv))
      continue;
    if (format_ == Format::unknown && !choose_format(*line)) continue;
    if (format_ == Format::access_log) read_access(line->substr(start), event);
    if (format_ == Format::json) read_json(*line, event);
    if (format_ != Format::csv || read_row(*line, event)) return true;
  }
  return false;
}

bool Trace::choose_format(std::string_view line) {
  if (line[line.find_first_not_of(" \t\r")] == '{') {
    format_ = Format::json;
    return true;
  }
  if (read_access_line(line, false)) {
    format_ = Format::access_log;
    columns_.clear();
    for (const auto& [name, member] : kAccessFields) columns_.push_back(fields_.find(name));
    needs_whole_line_ =
        std::any_of(columns_.begin() + 3, columns_.end(),
                    [](const Fields::Field& field) { return field.use != Use::none; });
    return true;
  }
  if (const std::optional<char> separator = separator_of_headings(line)) {
    separator_ = *separator;
    format_ = Format::csv;
    check_headings();
    return false;
  }
  refuse_line(
      "this is not a line of an access log, a JSON object on one line, or CSV headings that "
      "include \"time\"");
}

std::optional<char> Trace::separator_of_headings(std::string_view line) {
  for (const char separator : {',', ';', '\t', '|'}) {
    split_record(line.substr(0, Lines::kLongest), separator, headings_);
    columns_.clear();
    for (const std::string& heading : headings_) columns_.push_back(fields_.find(heading));
    if (std::ranges::count(columns_, Use::time, &Fields::Field::use) > 0) return separator;
  }
  return std::nullopt;
}

void Trace::check_headings() const {
  std::set<std::pair<Use, std::string>> seen;
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    const Fields::Field& column = columns_[i];
    if (column.use == Use::none || column.use == Use::time ||
        seen.emplace(column.use, column.name).second)
      continue;
    throw std::runtime_error(
        fmt::format("line {}: column {} is a duplicate of an earlier one; remove or rename one",
                    lines_.number(), detail::in_quotes(headings_[i])));
  }
}

void Trace::read_access(std::string_view line, Event& event) {
  const std::optional<AccessLine> found = read_access_line(line, needs_whole_line_);
  if (!found) refuse_line("the line is not in the common or combined log format");
  event.time = times_.read(found->time, true);
  for (std::size_t i = 0; i < kAccessFields.size(); ++i) {
    if (columns_[i].use != Use::none)
      fields_.set(columns_[i], (*found).*kAccessFields[i].second, event.request.attributes,
                  event.request.cost);
  }
}

void Trace::read_json(std::string_view line, Event& event) {
  wire::TraceLine read = wire::read_trace_line(line);
  event.request = std::move(read.request);
  std::string time;
  for (const auto& [name, value] : read.others) {
    const Fields::Field field = fields_.find(name);
    if (field.use == Use::time) add_time_field(time, value);
    fields_.set(field, value, event.request.attributes, event.request.cost);
  }
  if (time.empty()) refuse_line("time is missing");
  event.time = times_.read(time, false);
}

bool Trace::read_row(std::string_view line, Event& event) {
  std::string joined;
  for (bool whole = split_record(line, separator_, cells_); !whole;) {
    if (joined.empty()) joined = line;
    const bool too_long = lines_.number() - first_line_ >= 50 || joined.size() > Lines::kLongest;
    const std::optional<std::string_view> more = too_long ? std::nullopt : lines_.next();
    if (!more)
      refuse_line(fmt::format("a quote is never closed, so the lines up to {} are left out",
                              lines_.number()));
    joined.append("\n").append(*more);
    whole = more->find('"') != std::string_view::npos && split_record(joined, separator_, cells_);
  }
  if (cells_ == headings_) return false;
  while (!cells_.empty() && cells_.back().empty()) cells_.pop_back();
  if (cells_.empty()) return false;
  if (cells_.size() > columns_.size())
    refuse_line(
        fmt::format("the row has {} cells under {} headings", cells_.size(), columns_.size()));
  std::string time;
  for (std::size_t i = 0; i < cells_.size(); ++i) {
    if (columns_[i].use == Use::time) add_time_field(time, cells_[i]);
    fields_.set(columns_[i], cells_[i], event.request.attributes, event.request.cost);
  }
  if (time.empty()) refuse_line("time is missing");
  if (static const RE2 serial(R"(4\d{4}[.,]\d{7,})");
      time.front() == '4' && RE2::FullMatch(time, serial)) {
    refuse_line(fmt::format(
        "time {} could be a spreadsheet's count of days; format the column as yyyy-mm-dd hh:mm:ss",
        detail::in_quotes(time)));
  }
  event.time = times_.read(time, true);
  return true;
}

}  // namespace sluice::replay
