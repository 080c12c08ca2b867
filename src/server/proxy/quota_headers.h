#pragma once

#include <absl/time/time.h>

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "server/http/head.h"
#include "server/models/base/model_api.h"
#include "sluice/decision.h"

// The headers in which OpenAI and Anthropic state a caller's quotas.
namespace sluice::server {

struct ProviderQuota {
  Provider provider;
  std::string_view unit;
  /// The names of its three headers.
  std::string_view limit;
  std::string_view remaining;
  std::string_view reset;
};

inline constexpr auto kProviderQuotas = std::to_array<ProviderQuota>(
    {{Provider::openai, "requests", "x-ratelimit-limit-requests", "x-ratelimit-remaining-requests",
      "x-ratelimit-reset-requests"},
     {Provider::openai, "tokens", "x-ratelimit-limit-tokens", "x-ratelimit-remaining-tokens",
      "x-ratelimit-reset-tokens"},
     {Provider::anthropic, "requests", "anthropic-ratelimit-requests-limit",
      "anthropic-ratelimit-requests-remaining", "anthropic-ratelimit-requests-reset"},
     {Provider::anthropic, "tokens", "anthropic-ratelimit-tokens-limit",
      "anthropic-ratelimit-tokens-remaining", "anthropic-ratelimit-tokens-reset"},
     {Provider::anthropic, "input_tokens", "anthropic-ratelimit-input-tokens-limit",
      "anthropic-ratelimit-input-tokens-remaining", "anthropic-ratelimit-input-tokens-reset"},
     {Provider::anthropic, "output_tokens", "anthropic-ratelimit-output-tokens-limit",
      "anthropic-ratelimit-output-tokens-remaining", "anthropic-ratelimit-output-tokens-reset"}});

/// Nothing unless the header has a number from 0 up.
std::optional<double> number_in(const Head& reply, std::string_view header);

struct QuotaHeaders {
  /// Whole lines.
  std::string lines;
  /// The names of the reply's headers that they replace.
  std::vector<std::string_view> replaced;
};

/// The caller's own quotas, where they have less left than those in `reply`, or it states none.
QuotaHeaders quota_headers(const Decision& decision, absl::Time decided_at, Provider client,
                           const Head& reply);

}  // namespace sluice::server
