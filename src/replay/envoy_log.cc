#include "replay/access_log.h"
#include "replay/words.h"

namespace sluice::replay {
namespace {

/// Moves past the bytes each way, the duration and the upstream's time. Each version of Istio has
/// other fields before them.
bool skip_to_envoy_headers(std::string_view& rest) {
  for (int numbers = 0; !rest.empty();) {
    const bool is_quoted = rest.starts_with('"');
    const bool is_number = is_digits(take_field(rest)) && !is_quoted;
    if (numbers >= 3 && rest.starts_with('"')) return true;
    numbers = is_number ? numbers + 1 : 0;
  }
  return false;
}

}  // namespace

std::optional<AccessLine> read_envoy_line(std::string_view line) {
  if (!line.starts_with('[')) return std::nullopt;
  std::string_view rest = line.substr(1);
  AccessLine fields{.time = take_before(rest, "] \"")};
  // Envoy does not escape quotes, so a field ends only where the next begins.
  std::string_view request = take_before(rest, "\" ");
  fields.method = unless_dash(take_word(request));
  fields.is_connection = fields.method.empty();
  fields.target = unless_dash(take_word(request));
  fields.status = take_word(rest);
  if (!is_like_rfc3339(fields.time) || !skip_to_envoy_headers(rest)) return std::nullopt;
  rest.remove_prefix(1);
  for (std::string_view* header :
       {&fields.forwarded_for, &fields.user_agent, &fields.request_id, &fields.host})
    *header = unless_dash(take_before(rest, "\" \""));
  if (rest.empty()) return std::nullopt;

  // Istio goes on: the cluster, two local addresses, and the peer.
  take_before(rest, "\" ");
  for (int skipped = 0; skipped < 3; ++skipped) take_word(rest);
  if (const std::string_view peer = take_word(rest); peer.starts_with('[') || is_like_address(peer))
    fields.address = peer;
  return fields;
}

}  // namespace sluice::replay
