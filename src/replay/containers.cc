#include "replay/containers.h"

#include <algorithm>
#include <boost/json/parse.hpp>
#include <utility>

#include "replay/lines.h"
#include "replay/words.h"

namespace sluice::replay {
namespace {

/// Docker cuts longer lines.
constexpr std::size_t kDockerPiece = 16'384;

bool is_json_file_entry(const boost::json::value& value) {
  const boost::json::object* const entry = value.if_object();
  const auto has_text = [entry](const char* key) {
    return entry->contains(key) && entry->at(key).is_string();
  };
  // With other fields, it is a log of its own.
  return entry != nullptr && has_text("log") && has_text("stream") &&
         entry->size() == 2 + entry->count("time") + entry->count("attrs");
}

/// Like "web-1  | ".
std::string_view without_compose_label(std::string_view line) {
  std::string_view rest = line;
  const std::string_view label = take_word(rest);
  if (!rest.starts_with(' ') && !rest.starts_with('|')) return line;
  rest.remove_prefix(std::min(rest.size(), rest.find_first_not_of(' ')));
  const bool is_label = !label.empty() && label.find_first_of("{[\",;") == std::string_view::npos;
  if (!is_label || (rest != "|" && !rest.starts_with("| "))) return line;
  take_word(rest);
  return rest;
}

}  // namespace

std::optional<std::string_view> Unwrapper::unwrap(std::string_view line) {
  if (line.starts_with('{')) return unwrap_json_file(line);
  line = without_compose_label(line);
  if (!is_like_rfc3339(line)) return line;
  std::string_view rest = line;
  const bool is_stamp = take_word(rest).find_first_of(",;|\t") == std::string_view::npos;
  // "docker logs --timestamps" adds only the time, which the combined format allows for.
  if (is_stamp && (rest.starts_with('{') || rest.starts_with('['))) return rest;
  const std::string_view stream = take_word(rest);
  const std::string_view tag = take_word(rest);
  const bool is_cri = (stream == "stdout" || stream == "stderr") && (tag == "F" || tag == "P");
  return is_cri ? join(stream, rest, tag == "F") : line;
}

bool Unwrapper::drop_pieces() { return std::exchange(pieces_, {}) != decltype(pieces_){}; }

std::optional<std::string_view> Unwrapper::unwrap_json_file(std::string_view line) {
  if (line.find("\"log\"") == std::string_view::npos) return line;
  boost::system::error_code error;
  const boost::json::value entry = boost::json::parse(line, error);
  if (error || !is_json_file_entry(entry)) return line;
  std::string_view piece = entry.at("log").get_string();
  const bool is_last = piece.ends_with('\n') || piece.size() < kDockerPiece;
  if (is_last) piece = piece.substr(0, piece.find_last_not_of("\r\n") + 1);
  return join(entry.at("stream").get_string(), piece, is_last);
}

std::optional<std::string_view> Unwrapper::join(std::string_view stream, std::string_view piece,
                                                bool is_last) {
  std::string& pieces = pieces_.at(stream == "stderr" ? 1 : 0);
  // One byte too many is enough to have the line refused.
  pieces.append(piece.substr(0, Lines::kLongest + 1 - pieces.size()));
  if (!is_last) return std::nullopt;
  whole_.swap(pieces);
  pieces.clear();
  return whole_;
}

}  // namespace sluice::replay
