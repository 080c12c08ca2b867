#include "server/common/limit_headers.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "rules/spec.h"
#include "support/append.h"
#include "support/text.h"

namespace sluice::server {
namespace {

// A structured field's integer has at most 15 digits.
constexpr std::int64_t kLargestInteger = 999'999'999'999'999;
constexpr std::size_t kUsualHeaderBytes = 256;

std::int64_t in_seconds(std::chrono::microseconds span) {
  return std::chrono::ceil<std::chrono::seconds>(span).count();
}

/// When more quota comes: for a rule that denies, enough for this request.
std::int64_t seconds_to_more(const LimitStatus& limit) {
  return in_seconds(limit.retry_after().count() > 0 ? limit.retry_after() : limit.reset_after());
}

std::int64_t as_field(std::int64_t value) { return std::min(value, kLargestInteger); }

/// Adds a header with an item for each rule that is not a shadow. There must be one.
template <typename AddParameters>
void add_list(std::string& out, std::string_view start, const Decision& decision,
              AddParameters add_parameters) {
  for (const LimitStatus& limit : decision.limits()) {
    if (limit.shadow()) continue;
    out += std::exchange(start, R"(, ")");
    detail::append_escaped(out, limit.name());
    out += '"';
    add_parameters(limit);
  }
  out += "\r\n";
}

void add_policy(std::string& out, const LimitStatus& limit) {
  detail::append_all(out, ";q=", as_field(limit.limit()));
  if (limit.window().count() == 0) {
    out += R"(;qu="concurrent-requests")";
  } else if (std::chrono::seconds(in_seconds(limit.window())) == limit.window()) {
    detail::append_all(out, ";w=", as_field(in_seconds(limit.window())));
  }
  if (limit.unit() != detail::kRequests) {
    out += R"(;sluice-unit=")";
    detail::append_escaped(out, limit.unit());
    out += '"';
  }
}

void add_state(std::string& out, const LimitStatus& limit, const Decision& decision) {
  detail::append_all(out, ";r=", as_field(limit.remaining()));
  // Retry-After must not be earlier than any t, and t is optional.
  const std::int64_t more = seconds_to_more(limit);
  if (!decision.retryable() || more <= in_seconds(decision.retry_after()))
    detail::append_all(out, ";t=", as_field(more));
}

bool is_tighter(const LimitStatus& a, const LimitStatus& b) {
  return std::tuple(a.allowed(), -a.retry_after(), a.remaining()) <
         std::tuple(b.allowed(), -b.retry_after(), b.remaining());
}

/// Null if every rule is a shadow.
const LimitStatus* tightest_of(const Decision& decision) {
  const LimitStatus* tightest = nullptr;
  for (const LimitStatus& limit : decision.limits()) {
    if (!limit.shadow() && (tightest == nullptr || is_tighter(limit, *tightest))) tightest = &limit;
  }
  return tightest;
}

}  // namespace

bool rules_decided(const Decision& decision) {
  const Reason reason = decision.reason();
  // One that stopped waiting has a retry time, and one whose id was cancelled has none.
  if (reason == Reason::cancelled) return decision.retryable();
  return reason != Reason::store_unavailable && reason != Reason::overloaded;
}

void add_limit_headers(Response& response, const Decision& decision, bool legacy) {
  std::string& out = response.headers;
  out.reserve(kUsualHeaderBytes);
  if (decision.retryable())
    detail::append_all(out, "Retry-After: ", in_seconds(decision.retry_after()), "\r\n");
  if (decision.degraded()) response.add_header("Sluice-Degraded", "true");
  if (!rules_decided(decision)) return;

  const LimitStatus* tightest = tightest_of(decision);
  if (tightest == nullptr) return;
  add_list(out, R"(RateLimit-Policy: ")", decision,
           [&](const LimitStatus& limit) { add_policy(out, limit); });
  add_list(out, R"(RateLimit: ")", decision,
           [&](const LimitStatus& limit) { add_state(out, limit, decision); });
  if (!legacy) return;
  detail::append_all(out, "X-RateLimit-Limit: ", tightest->limit(),
                     "\r\nX-RateLimit-Remaining: ", tightest->remaining(),
                     "\r\nX-RateLimit-Reset: ", seconds_to_more(*tightest), "\r\n");
}

int status_of(const Decision& decision) {
  const Reason reason = decision.reason();
  if (reason == Reason::store_unavailable || reason == Reason::shutting_down) return 503;
  if (reason == Reason::invalid_request) return 400;
  return decision.allowed() ? 200 : 429;
}

}  // namespace sluice::server
