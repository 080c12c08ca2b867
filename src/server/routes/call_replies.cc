#include "server/routes/call_replies.h"

#include <fmt/format.h>

namespace sluice::server {

Response reply_to(const CallStatus& status) {
  switch (status.reason()) {
    case Reason::ok:
      return {.body = fmt::format(R"({{"status":"ok","changed":{}{}}})", status.changed(),
                                  status.message().empty()
                                      ? ""
                                      : R"(,"warning":)" + wire::json_string(status.message()))};
    case Reason::invalid_request:
      return problem(400, status.message(), status.field());
    case Reason::id_conflict:
    case Reason::exceeds_capacity:
      return problem(409, status.message(), status.field());
    default:
      return unavailable(status.message().empty() ? to_string(status.reason()) : status.message());
  }
}

Response unavailable(std::string_view cause) {
  return std::move(problem(503, cause).add_header("Retry-After", "1"));
}

}  // namespace sluice::server
