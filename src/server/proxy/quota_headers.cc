#include "server/proxy/quota_headers.h"

#include <absl/strings/numbers.h>
#include <absl/time/clock.h>
#include <fmt/format.h>

#include <cmath>

#include "server/common/limit_headers.h"
#include "support/append.h"

namespace sluice::server {
namespace {

/// The enforced rule with the least left of those that count this unit over time. Null if none.
const LimitStatus* scarcest(const Decision& decision, std::string_view unit) {
  const LimitStatus* found = nullptr;
  for (const LimitStatus& limit : decision.limits()) {
    const bool counts_it =
        limit.unit() == unit || (unit == "tokens" && limit.unit() == "uncached_tokens");
    if (counts_it && !limit.shadow() && limit.window().count() > 0 &&
        (found == nullptr || limit.remaining() < found->remaining()))
      found = &limit;
  }
  return found;
}

/// As OpenAI writes them: 12ms, 1.5s, 6m0s, 2h0m0s.
std::string duration_text(absl::Duration span) {
  const std::int64_t ms = absl::ToInt64Milliseconds(absl::Ceil(span, absl::Milliseconds(1)));
  if (ms < 1000) return ms <= 0 ? "0s" : fmt::format("{}ms", ms);
  std::string text = ms >= 3'600'000 ? fmt::format("{}h", ms / 3'600'000) : "";
  if (ms >= 60'000) text += fmt::format("{}m", ms / 60'000 % 60);
  return text + fmt::format("{}s", static_cast<double>(ms % 60'000) / 1000);
}

std::string reset_text(Provider provider, absl::Time reset) {
  if (provider == Provider::openai) return duration_text(reset - absl::Now());
  return absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", reset + absl::Microseconds(999'999),
                          absl::UTCTimeZone());
}

}  // namespace

std::optional<double> number_in(const Head& reply, std::string_view header) {
  double number = 0;
  const bool is_number = absl::SimpleAtod(std::string(reply.find(header).value_or("")), &number);
  // Some gateways send -1 for a quota that they do not know.
  return is_number && std::isfinite(number) && number >= 0 ? std::optional(number) : std::nullopt;
}

QuotaHeaders quota_headers(const Decision& decision, absl::Time decided_at, Provider client,
                           const Head& reply) {
  QuotaHeaders headers;
  if (!rules_decided(decision)) return headers;
  // Google and Ollama have no such headers, and OpenAI's are the ones that tools know.
  const Provider expected = client == Provider::anthropic ? client : Provider::openai;
  for (const ProviderQuota& quota : kProviderQuotas) {
    const LimitStatus* const own = scarcest(decision, quota.unit);
    if (own == nullptr) continue;
    const std::optional<double> theirs = number_in(reply, quota.remaining);
    if (theirs ? *theirs <= static_cast<double>(own->remaining()) : quota.provider != expected)
      continue;
    detail::append_all(
        headers.lines, quota.limit, ": ", own->limit(), "\r\n", quota.remaining, ": ",
        own->remaining(), "\r\n", quota.reset, ": ",
        reset_text(quota.provider, decided_at + absl::FromChrono(own->reset_after())), "\r\n");
    headers.replaced.insert(headers.replaced.end(), {quota.limit, quota.remaining, quota.reset});
  }
  return headers;
}

}  // namespace sluice::server
