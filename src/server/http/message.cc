#include "server/http/message.h"

#include <fmt/format.h>

#include <boost/beast/http/status.hpp>

#include "wire/replies.h"

namespace sluice::server {

std::string_view status_text(int status) {
  namespace http = boost::beast::http;
  return http::obsolete_reason(http::int_to_status(static_cast<unsigned>(status)));
}

Response problem(int status, std::string_view detail, std::string_view field) {
  return {.status = status,
          .content_type = "application/problem+json",
          .body = fmt::format(R"({{"type":"about:blank","title":"{}","status":{},"detail":{}{}}})",
                              status_text(status), status, wire::json_string(detail),
                              field.empty() ? "" : R"(,"field":)" + wire::json_string(field))};
}

Response as_problem(const Refusal& refusal, const Head& /*request*/) {
  Response response = problem(refusal.status, refusal.what(), refusal.field);
  if (refusal.status == 401) response.add_header("WWW-Authenticate", "Bearer");
  return response;
}

Response worded(const RefusalStyle& style, const Refusal& refusal, const Head& request) {
  Response response = style(refusal, request);
  if (refusal.status == 503) response.add_header("Retry-After", "1");
  return response;
}

Refusal all_connections_in_use() { return {503, "all connections are in use"}; }

}  // namespace sluice::server
