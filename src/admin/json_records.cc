#include <algorithm>
#include <boost/json/stream_parser.hpp>

#include "admin/fields.h"
#include "admin/records.h"

namespace sluice::admin {
namespace {

/// Parses one item at a time, to know the line of each.
class JsonRecords {
 public:
  explicit JsonRecords(std::string_view text) : rest_(text) { pass(0); }

  Records read() {
    while (!rest_.empty()) take('[') ? read_array() : read_item();
    return std::move(records_);
  }

 private:
  void read_array() {
    if (take(']')) return;
    read_item();
    while (take(',')) read_item();
    if (!take(']'))
      throw BadLine(line_, rest_.empty() ? "the list is cut short" : "a comma or ] is missing");
  }

  void read_item() {
    const std::int64_t first_line = line_;
    boost::system::error_code error;
    parser_.reset();
    pass(parser_.write_some(rest_, error));
    if (!error && !parser_.done()) parser_.finish(error);
    if (error) throw BadLine(line_, "this is not valid JSON in UTF-8: " + error.message());
    const json::value item = parser_.release();
    if (!item.is_object()) throw BadLine(first_line, "each item must be a JSON object");
    records_.push_back({.line = first_line, .json = json::serialize(item)});
  }

  bool take(char mark) {
    const bool found = rest_.starts_with(mark);
    if (found) pass(1);
    return found;
  }

  /// Also passes the white space that follows.
  void pass(std::size_t bytes) {
    bytes = std::min(rest_.find_first_not_of(" \t\r\n", bytes), rest_.size());
    line_ += std::ranges::count(rest_.substr(0, bytes), '\n');
    rest_.remove_prefix(bytes);
  }

  std::string_view rest_;
  std::int64_t line_ = 1;
  json::stream_parser parser_;
  Records records_;
};

}  // namespace

Records read_json_records(std::string_view text) { return JsonRecords(text).read(); }

}  // namespace sluice::admin
