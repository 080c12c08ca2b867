#include "server/proxy/pushback.h"

#include <re2/re2.h>

#include <algorithm>

#include "server/proxy/quota_headers.h"

namespace sluice::server {
namespace {

using detail::Pushback;

/// Takes seconds, a duration such as 6m0s, an RFC 3339 time or an HTTP date.
absl::Duration wait_in(const Head& reply, std::string_view header, absl::Time now) {
  constexpr const char* kHttpDate = "%a, %d %b %Y %H:%M:%S GMT";
  if (const std::optional<double> seconds = number_in(reply, header))
    return absl::Seconds(*seconds);
  const std::string text(reply.find(header).value_or(""));
  if (absl::Duration span; absl::ParseDuration(text, &span)) return span;
  absl::Time time;
  const bool is_time = absl::ParseTime(absl::RFC3339_full, text, &time, nullptr) ||
                       absl::ParseTime(kHttpDate, text, &time, nullptr);
  return is_time ? time - now : absl::ZeroDuration();
}

detail::Micros as_pause(absl::Duration wait) {
  return std::clamp<detail::Micros>(absl::ToInt64Microseconds(wait), 0, Pushback::kLongestPause);
}

/// An empty account, a request that is larger than the whole limit, or no spare capacity for a
/// discounted call.
bool is_beyond_waiting(const Head& reply, std::string_view body) {
  static const RE2 causes(
      "(?i)insufficient_quota|billing_(hard_limit_reached|not_active|error)|credit balance|"
      "spend(ing)? (limit|cap)|usage limit|request too "
      "large|request_too_large|resource_unavailable",
      RE2::Latin1);
  return reply.find("x-should-retry") == "false" || RE2::PartialMatch(body, causes);
}

Pushback pushback_of_quota(const Head& reply, const ProviderQuota& quota, absl::Time now) {
  constexpr double kLow = 0.05;
  const std::optional<double> remaining = number_in(reply, quota.remaining);
  const std::optional<double> limit = number_in(reply, quota.limit);
  if (!remaining || limit == 0.0 || *remaining > kLow * limit.value_or(0)) return {};
  // The reset is when the quota is whole again, and it refills steadily until then.
  const absl::Duration reset = wait_in(reply, quota.reset, now);
  // A daily quota that is nearly spent says nothing about the rate.
  if (*remaining > 0)
    return {.kind = reset > absl::Minutes(10) ? Pushback::Kind::none : Pushback::Kind::running_low};
  return {.kind = Pushback::Kind::running_low,
          .pause = as_pause(std::min(reset, std::max(absl::Seconds(1), reset * kLow)))};
}

Pushback pushback_of_quotas(const Head& reply, absl::Time now) {
  Pushback worst;
  for (const ProviderQuota& quota : kProviderQuotas) {
    const Pushback one = pushback_of_quota(reply, quota, now);
    worst = {.kind = std::max(worst.kind, one.kind), .pause = std::max(worst.pause, one.pause)};
  }
  return worst;
}

}  // namespace

bool may_be_throttled(int status) { return status == 429 || status == 503 || status == 529; }

Pushback pushback_in(const Head& reply, std::string_view body, absl::Time now) {
  if (reply.status < 300) return pushback_of_quotas(reply, now);
  if (!may_be_throttled(reply.status) || is_beyond_waiting(reply, body)) return {};
  const std::optional<double> milliseconds = number_in(reply, "retry-after-ms");
  const detail::Micros stated = as_pause(milliseconds ? absl::Milliseconds(*milliseconds)
                                                      : wait_in(reply, "Retry-After", now));
  return {.kind = Pushback::Kind::throttled,
          .pause = stated > 0 ? stated : pushback_of_quotas(reply, now).pause};
}

}  // namespace sluice::server
