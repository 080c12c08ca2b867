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
  return word.size() > 1 && (word.find_first_not_of("0123456789.") == std::string_view::npos ||
                             std::ranges::count(word, ':') > 1);
}

}  // namespace

std::optional<AccessLine> read_access_line(std::string_view line, bool whole) {
  // A user's name may hold a bracket but no bare quote, so the time is found from the request.
  const std::size_t quote = line.find("] \"");
  const std::size_t bracket = quote == std::string_view::npos ? quote : line.rfind('[', quote);
  if (bracket == std::string_view::npos || bracket < 2 || line.starts_with('"'))
    return std::nullopt;
  AccessLine fields{.time = line.substr(bracket + 1, quote - bracket - 1)};
  std::string_view before = line.substr(0, bracket - 1);
  fields.address = take_word(before);
  // Apache's vhost_combined starts with the host.
  if (const std::string_view second = take_word(before);
      is_like_address(second) && !fields.address.ends_with(',')) {
    fields.host = fields.address.substr(0, fields.address.find(':'));
    fields.address = second;
    take_word(before);
  }
  if (fields.address.ends_with(',')) fields.address.remove_suffix(1);
  fields.user = unless_dash(before);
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
