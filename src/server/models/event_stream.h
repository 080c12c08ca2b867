#pragma once

#include <string>
#include <string_view>

#include "server/models/usage.h"

namespace sluice::server {

/// Splits server-sent events, wherever their chunks break, and gives their data to a reader.
class EventStream {
 public:
  /// To hide the usage event, each event is held back until it is whole or too long to be that.
  EventStream(Usage& usage, bool hides_usage) : usage_(usage), hides_usage_(hides_usage) {}

  /// Adds to `out` the bytes that may go on to the client.
  void feed(std::string_view bytes, std::string& out);
  void finish(std::string& out);

 private:
  void read_line_part(std::string_view text);
  void end_line(std::string& out);
  void pass(std::string_view bytes, std::string& out);
  void end_event(std::string& out);

  Usage& usage_;
  bool hides_usage_;
  /// The first bytes of the present line.
  std::string line_start_;
  std::string held_;
  bool after_return_ = false;
  bool in_event_ = false;
  bool too_long_ = false;
  bool last_was_hidden_ = false;
};

}  // namespace sluice::server
