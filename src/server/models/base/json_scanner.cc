#include "server/models/base/json_scanner.h"

#include <boost/json/basic_parser_impl.hpp>
#include <utility>
#include <vector>

namespace sluice::server {
namespace {

using Error = boost::system::error_code;
using Piece = boost::json::string_view;

class PathTracker {
 public:
  using Kind = JsonScanner::Kind;
  static constexpr std::size_t max_object_size = SIZE_MAX;
  static constexpr std::size_t max_array_size = SIZE_MAX;
  static constexpr std::size_t max_key_size = SIZE_MAX;
  static constexpr std::size_t max_string_size = SIZE_MAX;

  explicit PathTracker(JsonScanner::Visitor* visitor) : visitor_(*visitor) {}

  bool on_document_begin(Error& /*error*/) {
    path_.clear();
    in_text_ = false;
    return true;
  }
  bool on_object_begin(Error& /*error*/) { return enter(Kind::object); }
  bool on_array_begin(Error& /*error*/) { return enter(Kind::array); }
  bool on_object_end(std::size_t /*size*/, Error& /*error*/) { return leave(); }
  bool on_array_end(std::size_t /*size*/, Error& /*error*/) { return leave(); }
  bool on_key_part(Piece piece, std::size_t /*size*/, Error& /*error*/) {
    return key(piece, false);
  }
  bool on_key(Piece piece, std::size_t /*size*/, Error& /*error*/) { return key(piece, true); }
  bool on_string_part(Piece piece, std::size_t /*size*/, Error& /*error*/) {
    return text(piece, false);
  }
  bool on_string(Piece piece, std::size_t /*size*/, Error& /*error*/) { return text(piece, true); }
  bool on_int64(std::int64_t number, Piece /*text*/, Error& /*error*/) {
    return value(Kind::number, static_cast<double>(number));
  }
  bool on_uint64(std::uint64_t number, Piece /*text*/, Error& /*error*/) {
    return value(Kind::number, static_cast<double>(number));
  }
  bool on_double(double number, Piece /*text*/, Error& /*error*/) {
    return value(Kind::number, number);
  }
  bool on_bool(bool flag, Error& /*error*/) { return value(flag ? Kind::yes : Kind::no); }
  bool on_null(Error& /*error*/) { return value(Kind::null); }
  static bool on_document_end(Error& /*error*/) { return true; }
  static bool on_number_part(Piece /*text*/, Error& /*error*/) { return true; }
  static bool on_comment_part(Piece /*text*/, Error& /*error*/) { return true; }
  static bool on_comment(Piece /*text*/, Error& /*error*/) { return true; }

  bool is_whole = false;

 private:
  bool value(Kind kind, double number = 0) {
    visitor_.on_value(path_, kind, number);
    return true;
  }
  bool enter(Kind kind) {
    value(kind);
    path_.emplace_back();
    return true;
  }
  bool leave() {
    path_.pop_back();
    is_whole = path_.empty();
    return true;
  }
  bool key(std::string_view piece, bool last) {
    if (!std::exchange(in_text_, !last)) path_.back().clear();
    path_.back().append(piece.substr(0, 64 - path_.back().size()));
    return true;
  }
  bool text(std::string_view piece, bool last) {
    if (!std::exchange(in_text_, !last)) value(Kind::string);
    visitor_.on_text(path_, piece, last);
    return true;
  }

  JsonScanner::Visitor& visitor_;
  std::vector<std::string> path_;
  bool in_text_ = false;
};

boost::json::parse_options scanning_options(std::size_t max_depth) {
  boost::json::parse_options options;
  options.max_depth = max_depth;
  // Whether such text is acceptable is for the upstream to say.
  options.allow_invalid_utf8 = true;
  return options;
}

}  // namespace

struct JsonScanner::Parser {
  Parser(Visitor& visitor, std::size_t max_depth) : parser(scanning_options(max_depth), &visitor) {}

  void write(std::string_view bytes) {
    if (!error && !parser.done() && !bytes.empty())
      bytes.remove_prefix(parser.write_some(true, bytes.data(), bytes.size(), error));
    if (!error && bytes.find_first_not_of(" \t\r\n") != std::string_view::npos)
      error = boost::json::error::extra_data;
  }

  boost::json::basic_parser<PathTracker> parser;
  Error error;
  /// How much of "\u" has just gone by.
  int escape = 0;
};

JsonScanner::JsonScanner(Visitor& visitor, std::size_t max_depth)
    : parser_(std::make_unique<Parser>(visitor, max_depth)) {}
JsonScanner::~JsonScanner() = default;

// The parser refuses half a surrogate pair, which text cut by JavaScript has. Each half is
// therefore read as a Chinese character, which is near enough for counting.
bool JsonScanner::feed(std::string_view bytes) {
  int& escape = parser_->escape;
  std::size_t start = 0;
  for (std::size_t at = escape > 0 ? 0 : bytes.find('\\'); at < bytes.size();
       at = escape > 0 ? at + 1 : bytes.find('\\', at + 1)) {
    if (escape == 2 && (bytes[at] == 'd' || bytes[at] == 'D')) {
      parser_->write(bytes.substr(start, at - start));
      parser_->write("5");
      start = at + 1;
    }
    escape = escape == 0 || (escape == 1 && bytes[at] == 'u') ? escape + 1 : 0;
  }
  parser_->write(bytes.substr(start));
  return !parser_->error;
}

bool JsonScanner::finish() {
  auto& [parser, error, escape] = *parser_;
  if (!error && !parser.done()) parser.write_some(false, "", 0, error);
  return !error;
}

bool JsonScanner::is_whole() const { return parser_->parser.handler().is_whole; }

std::string JsonScanner::fault() const { return parser_->error.message(); }

void JsonScanner::restart() {
  parser_->parser.reset();
  parser_->parser.handler().is_whole = false;
  parser_->error = {};
  parser_->escape = 0;
}

}  // namespace sluice::server
