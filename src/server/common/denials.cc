#include "server/common/denials.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <vector>

#include "server/common/bans.h"
#include "server/common/limit_headers.h"
#include "wire/replies.h"

namespace sluice::server {

Response denial_to(const Decision& decision, const DenialStyle& style) {
  const int status = status_of(decision);
  if (status == 400) return problem(400, decision.message(), decision.field());
  if (status == 503) return problem(503, "the rate limit cannot be checked at the moment");
  if (style.body)
    return {.status = style.status, .content_type = style.content_type, .body = *style.body};
  if (decision.reason() == Reason::overloaded) return problem(style.status, kOverloaded);
  if (is_ban(decision)) return problem(style.status, kBanned);
  std::vector<std::string> violated;
  for (const LimitStatus& limit : decision.limits()) {
    if (!limit.allowed() && !limit.shadow()) violated.push_back(wire::json_string(limit.name()));
  }
  return {.status = style.status,
          .content_type = "application/problem+json",
          .body = fmt::format(
              R"({{"type":"https://iana.org/assignments/http-problem-types#quota-exceeded",)"
              R"("title":"Too Many Requests","status":{},"violated-policies":[{}]}})",
              style.status, fmt::join(violated, ","))};
}

}  // namespace sluice::server
