#pragma once

#include <string>
#include <vector>

#include "replay/csv_table.h"
#include "replay/entries.h"
#include "replay/json_entry.h"
#include "replay/messages.h"
#include "replay/text_log.h"
#include "replay/times.h"
#include "wire/requests.h"

namespace sluice::replay {

struct Event {
  detail::Micros time = 0;
  wire::AcquireRequest request;
};

/// The requests in an access log, JSON or CSV. The first entry that fits one picks the format.
class Trace {
 public:
  Trace(const std::string& path, Fields fields, TimeSettings times);

  /// Returns false at the end. For an unreadable entry it throws wire::BadRequest, and can go on.
  bool next(Event& event);

  [[nodiscard]] const Lines& lines() const { return entries_.lines(); }
  [[nodiscard]] const Entries& entries() const { return entries_; }
  [[nodiscard]] const RequestBuilder& builder() const { return builder_; }
  /// What was skipped or assumed so far.
  [[nodiscard]] std::vector<std::string> notes() const;

 private:
  enum class Format : std::uint8_t { unknown, text_log, json, csv };

  /// Skips a title above a table's headings. Returns false if there are no such headings.
  bool find_headings(int least_rank);
  // Each returns whether the entry is a request.
  bool read_entry(std::string_view entry, Event& event);
  bool read_other_text(std::string_view entry, Event& event);
  bool read_json(std::string_view entry, Event& event);
  bool read_row(std::string_view entry, Event& event);
  bool skip_message();
  [[noreturn]] void refuse_format() const;

  Entries entries_;
  RequestBuilder builder_;
  TimeReader times_;
  TextLog text_log_{builder_};
  JsonEntry json_{builder_};
  CsvTable table_{builder_};
  TextMessages messages_;
  Format format_ = Format::unknown;
  std::int64_t title_rows_ = 0;
  std::int64_t messages_skipped_ = 0;
  std::int64_t first_message_line_ = 0;
};

}  // namespace sluice::replay
