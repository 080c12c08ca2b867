#include "replay/access_log.h"

#include <algorithm>

#include "replay/words.h"

namespace sluice::replay {
namespace {

/// Goes on from the first word of what may be a list, like "192.0.2.1, 10.0.0.1".
std::string_view with_further_hops(std::string_view first, std::string_view rest) {
  std::string_view last = first;
  while (last.ends_with(',') && !rest.empty() && !rest.starts_with("- ")) last = take_word(rest);
  if (last.ends_with(',')) last.remove_suffix(1);
  return {first.begin(), last.end()};
}

/// Before the address there may be a host, or what syslog or a container added.
bool read_client(std::string_view words, AccessLine& fields) {
  fields.user = unless_dash(words.substr(words.rfind(' ') + 1));
  std::string_view previous;
  for (std::string_view rest = words; !rest.empty();) {
    const std::string_view word = take_word(rest);
    // Apache's vhost_combined starts with HOST:PORT, where the host may be an address too.
    const bool is_host = previous.empty() && std::ranges::count(word, ':') == 1 &&
                         is_like_address(rest.substr(0, rest.find(' ')));
    if (is_like_address(word) && !is_host) {
      fields.address = with_further_hops(word, rest);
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
  // The format "main" of nginx's stock configuration.
  fields.forwarded_for = unless_dash(take_quoted(rest));
  return fields;
}

}  // namespace sluice::replay
