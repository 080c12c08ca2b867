#include "replay/access_log.h"

#include <algorithm>

namespace sluice::replay {
namespace {

std::string_view take_word(std::string_view& rest) {
  const std::string_view word = rest.substr(0, rest.find(' '));
  rest.remove_prefix(std::min(rest.size(), word.size() + 1));
  return word;
}

std::string_view take_quoted(std::string_view& rest) {
  if (!rest.starts_with('"')) return {};
  std::size_t end = 1;
  // Apache writes a quote as \", and nginx as \x22.
  for (; end < rest.size() && rest[end] != '"'; ++end) end += rest[end] == '\\' ? 1U : 0U;
  const std::string_view inside = rest.substr(1, end - 1);
  rest.remove_prefix(std::min(rest.size(), end + 2));
  return inside;
}

std::string_view unless_dash(std::string_view field) { return field == "-" ? "" : field; }

bool is_like_address(std::string_view word) {
  int dots = 0;
  int colons = 0;
  bool letters = false;
  for (const char byte : word) {
    dots += byte == '.' ? 1 : 0;
    colons += byte == ':' ? 1 : 0;
    letters = letters || byte > ':';
  }
  return (dots == 3 && !letters) || colons == 7 ||
         (colons > 1 && word.find("::") != std::string_view::npos);
}

/// Before the address there may be a host, or what syslog or a container added.
bool read_client(std::string_view words, AccessLine& fields) {
  fields.user = unless_dash(words.substr(words.rfind(' ') + 1));
  std::string_view previous;
  for (std::string_view rest = words; !rest.empty();) {
    std::string_view word = take_word(rest);
    // Apache's vhost_combined starts with HOST:PORT, where the host may be an address too.
    const bool is_host = previous.empty() && std::ranges::count(word, ':') == 1 &&
                         is_like_address(rest.substr(0, rest.find(' ')));
    if (is_like_address(word) && !is_host) {
      if (word.ends_with(',')) word.remove_suffix(1);
      fields.address = word;
      if (!previous.ends_with(':') && previous.find_first_of(".:") != std::string_view::npos)
        fields.host = previous;
      return true;
    }
    previous = word;
  }
  // A name that was looked up, or "unix:".
  fields.address = words.substr(0, words.find(' '));
  return std::ranges::count(words, ' ') == 2;
}

}  // namespace

std::optional<AccessLine> read_access_line(std::string_view line, bool whole) {
  // A user's name may hold a bracket but no bare quote, so the time is found from the request.
  const std::size_t quote = line.find("] \"");
  const std::size_t bracket = quote == std::string_view::npos ? quote : line.rfind('[', quote);
  if (bracket == std::string_view::npos || bracket < 2 || line.starts_with('"'))
    return std::nullopt;
  AccessLine fields{.time = line.substr(bracket + 1, quote - bracket - 1)};
  if (!read_client(line.substr(0, bracket - 1), fields)) return std::nullopt;
  if (!whole) return fields;

  std::string_view rest = line.substr(quote + 2);
  std::string_view request = unless_dash(take_quoted(rest));
  fields.method = take_word(request);
  fields.target = take_word(request);
  fields.status = take_word(rest);
  take_word(rest);
  fields.referer = unless_dash(take_quoted(rest));
  fields.user_agent = unless_dash(take_quoted(rest));
  return fields;
}

}  // namespace sluice::replay
