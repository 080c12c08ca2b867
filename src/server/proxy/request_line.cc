#include "server/proxy/request_line.h"

#include <fmt/format.h>

#include "server/http/message.h"

namespace sluice::server {

void check_request_line(const Head& head, int port) {
  if (equal_ignoring_case(head.method(), "CONNECT") || equal_ignoring_case(head.method(), "TRACE"))
    throw Refusal(405, "CONNECT and TRACE are not relayed");
  // A client that takes this for a forward proxy means its request for another server.
  const bool is_for_another = head.had_absolute_target &&
                              !head.find("Host").value_or("").ends_with(fmt::format(":{}", port));
  if (is_for_another || !head.target().starts_with('/'))
    throw Refusal(400, "the target must be a path; use the proxy's address as the base URL");
  std::string path = detail::percent_decoded(head.target().substr(0, head.target().find('?')));
  std::ranges::replace(path, '\\', '/');
  for (std::string_view rest = path; !rest.empty();) {
    std::string_view segment = take_until(rest, '/');
    if (take_until(segment, ';') == "..") throw Refusal(400, "the path must not have a .. segment");
  }
}

}  // namespace sluice::server
