#include "replay/trace.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "replay/faults.h"
#include "support/access.h"
#include "support/text.h"

namespace sluice::replay {
namespace {

constexpr int kAnyRank = std::numeric_limits<int>::min();

}  // namespace

Trace::Trace(const std::string& path, Fields fields, TimeSettings times)
    : entries_(path), builder_(std::move(fields)), times_(std::move(times)) {
  if (entries_.item()) {
    format_ = Format::json;
  } else if (!find_headings(Meaning::kPlain)) {
    // Only now, because a title may well say "Start time".
    find_headings(kAnyRank);
  }
}

bool Trace::find_headings(int least_rank) {
  std::string_view start = lines().upcoming();
  for (std::int64_t rows = 0; rows < 10 && !start.empty(); ++rows) {
    const std::string_view line = start.substr(0, start.find_first_of("\r\n"));
    if (line.starts_with('{') || TextLog::fits(line)) return false;
    if (table_.is_headings(line, least_rank)) {
      entries_.stop_unwrapping();
      while (title_rows_ < rows && entries_.continuation()) ++title_rows_;
      return true;
    }
    start.remove_prefix(std::min(
        start.size(), line.size() + (start.substr(line.size()).starts_with("\r\n") ? 2 : 1)));
  }
  return false;
}

bool Trace::next(Event& event) {
  detail::Access::data(event.request.attributes).clear();
  detail::Access::extras(event.request.attributes) = {};
  detail::Access::data(event.request.cost).clear();
  while (const std::optional<std::string_view> entry = entries_.next()) {
    builder_.start(entries_.first_line());
    if (read_entry(*entry, event)) return true;
  }
  return false;
}

bool Trace::read_entry(std::string_view entry, Event& event) {
  const std::size_t start = entry.find_first_not_of(" \t\r");
  if (start == std::string_view::npos) return false;
  if (format_ == Format::csv) return read_row(entry, event);
  if (entry.starts_with('#')) return false;
  if (entry[start] == '{' || (entries_.item() && !TextLog::fits(entry)))
    return read_json(entry, event);

  const std::optional<AccessLine> line = text_log_.read(entry.substr(start));
  if (!line) return read_other_text(entry, event);
  if (line->is_connection) return skip_message();
  format_ = Format::text_log;
  messages_.on_request();
  event.time = times_.read(line->time, true, entries_.first_line());
  builder_.build(event.request, Commas::group_thousands, true);
  return true;
}

bool Trace::read_other_text(std::string_view entry, Event& event) {
  if (const std::optional<std::string> request = console_request_as_json(entry))
    return read_json(*request, event);
  if (messages_.includes(entry)) return skip_message();
  if (format_ != Format::unknown || !table_.is_headings(entry, kAnyRank)) refuse_format();
  format_ = Format::csv;
  table_.adopt_headings(entries_.first_line());
  return false;
}

bool Trace::read_json(std::string_view entry, Event& event) {
  event.request.options = {};
  if (!json_.read(entry, event.request)) return skip_message();
  format_ = Format::json;
  messages_.on_request();
  builder_.build(event.request, Commas::group_thousands);
  event.time = times_.read(builder_.time(), false, entries_.first_line());
  return true;
}

bool Trace::read_row(std::string_view entry, Event& event) {
  if (!table_.read_row(entry, entries_)) return false;
  builder_.build(event.request, table_.commas());
  const std::string time = builder_.time();
  check_not_day_count(time);
  event.time = times_.read(time, true, entries_.first_line());
  return true;
}

bool Trace::skip_message() {
  if (messages_skipped_++ == 0) first_message_line_ = entries_.first_line();
  return false;
}

void Trace::refuse_format() const {
  if (format_ == Format::json) refuse_line("this is not a JSON object on one line");
  if (format_ == Format::text_log)
    refuse_line("the line is not in the common or combined log format, or Envoy's, or AWS ALB's");
  refuse_line(
      fmt::format("this is not a line of an access log, a JSON object on one line, or CSV headings "
                  "that include {}; --map time=HEADING names the column of times",
                  detail::in_quotes(builder_.fields().time_field())));
}

std::vector<std::string> Trace::notes() const {
  std::vector<std::string> notes = times_.notes();
  std::ranges::move(builder_.notes(), std::back_inserter(notes));
  if (title_rows_ > 0)
    notes.push_back(fmt::format("lines above the headings are skipped: {}", title_rows_));
  if (messages_skipped_ > 0) {
    notes.push_back(
        fmt::format("lines that are not requests, such as start-up messages, are skipped: {}, the "
                    "first being line {}",
                    messages_skipped_, first_message_line_));
  }
  return notes;
}

}  // namespace sluice::replay
