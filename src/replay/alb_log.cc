#include <array>

#include "replay/access_log.h"
#include "replay/words.h"

namespace sluice::replay {
namespace {

/// Places in a line, after its type.
namespace alb {
constexpr std::size_t kResponseTime = 0;
constexpr std::size_t kClient = 2;
constexpr std::size_t kStatus = 7;
constexpr std::size_t kBytesSent = 10;
constexpr std::size_t kRequest = 11;
constexpr std::size_t kUserAgent = 12;
constexpr std::size_t kRequestTime = 20;
}  // namespace alb

}  // namespace

std::optional<AccessLine> read_alb_line(std::string_view line) {
  // A Classic Load Balancer writes no type.
  if (!is_like_rfc3339(line)) take_word(line);
  if (!is_like_rfc3339(line)) return std::nullopt;
  std::array<std::string_view, alb::kRequestTime + 1> cells;
  for (std::string_view& cell : cells) cell = take_field(line);
  // An IPv6 client may have no brackets, but there is always a port.
  const std::size_t port = cells[alb::kClient].rfind(':');
  std::string_view request = cells[alb::kRequest];
  if (port == std::string_view::npos || !is_digits(cells[alb::kBytesSent]) ||
      request.find(' ') == std::string_view::npos)
    return std::nullopt;

  const bool has_start = is_like_rfc3339(cells[alb::kRequestTime]);
  AccessLine fields{.address = cells[alb::kClient].substr(0, port),
                    .time = has_start ? cells[alb::kRequestTime] : cells[alb::kResponseTime],
                    .status = unless_dash(cells[alb::kStatus]),
                    .user_agent = unless_dash(cells[alb::kUserAgent])};
  fields.method = unless_dash(take_word(request));
  fields.target = unless_dash(take_word(request));
  std::string_view url = fields.target;
  take_before(url, "://");
  fields.host = url.substr(0, url.find_first_of("/?"));
  return fields;
}

}  // namespace sluice::replay
