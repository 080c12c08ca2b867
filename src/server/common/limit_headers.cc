#include "server/common/limit_headers.h"

#include <fmt/compile.h>
#include <fmt/format.h>

#include <tuple>

#include "support/text.h"

namespace sluice::server {
namespace {

// A structured field's integer has at most 15 digits.
constexpr std::int64_t kLargestInteger = 999'999'999'999'999;

std::int64_t in_seconds(std::chrono::microseconds span) {
  return std::chrono::ceil<std::chrono::seconds>(span).count();
}

/// When more quota comes: for a rule that denies, enough for this request.
std::int64_t seconds_to_more(const LimitStatus& limit) {
  return in_seconds(limit.retry_after().count() > 0 ? limit.retry_after() : limit.reset_after());
}

void start_item(std::string& list, const LimitStatus& limit) {
  list += list.empty() ? "\"" : ", \"";
  detail::append_escaped(list, limit.name());
  list += '"';
}

void add_parameter(std::string& list, char name, std::int64_t value) {
  fmt::format_to(std::back_inserter(list), FMT_COMPILE(";{}={}"), name,
                 std::min(value, kLargestInteger));
}

void add_policy(std::string& list, const LimitStatus& limit) {
  start_item(list, limit);
  add_parameter(list, 'q', limit.limit());
  if (limit.window().count() == 0) {
    list += R"(;qu="concurrent-requests")";
  } else if (std::chrono::seconds(in_seconds(limit.window())) == limit.window()) {
    add_parameter(list, 'w', in_seconds(limit.window()));
  }
  if (limit.unit() != "requests") {
    list += R"(;sluice-unit=")";
    detail::append_escaped(list, limit.unit());
    list += '"';
  }
}

bool is_tighter(const LimitStatus& a, const LimitStatus& b) {
  return std::tuple(a.allowed(), -a.retry_after(), a.remaining()) <
         std::tuple(b.allowed(), -b.retry_after(), b.remaining());
}

}  // namespace

void add_limit_headers(Response& response, const Decision& decision, bool legacy) {
  const std::int64_t retry = in_seconds(decision.retry_after());
  if (decision.retryable()) response.add_header("Retry-After", fmt::to_string(retry));
  if (decision.degraded()) response.add_header("Sluice-Degraded", "true");
  if (decision.reason() == Reason::store_unavailable || decision.reason() == Reason::overloaded)
    return;

  std::string policies;
  std::string states;
  const LimitStatus* tightest = nullptr;
  for (const LimitStatus& limit : decision.limits()) {
    if (limit.shadow()) continue;
    add_policy(policies, limit);
    start_item(states, limit);
    add_parameter(states, 'r', limit.remaining());
    // Retry-After must not be earlier than any t, and t is optional.
    const std::int64_t more = seconds_to_more(limit);
    if (!decision.retryable() || more <= retry) add_parameter(states, 't', more);
    if (tightest == nullptr || is_tighter(limit, *tightest)) tightest = &limit;
  }
  if (tightest == nullptr) return;
  response.add_header("RateLimit-Policy", policies).add_header("RateLimit", states);
  if (!legacy) return;
  response.add_header("X-RateLimit-Limit", fmt::to_string(tightest->limit()))
      .add_header("X-RateLimit-Remaining", fmt::to_string(tightest->remaining()))
      .add_header("X-RateLimit-Reset", fmt::to_string(seconds_to_more(*tightest)));
}

int status_of(const Decision& decision) {
  const Reason reason = decision.reason();
  if (reason == Reason::store_unavailable || reason == Reason::shutting_down) return 503;
  if (reason == Reason::invalid_request) return 400;
  return decision.allowed() ? 200 : 429;
}

}  // namespace sluice::server
