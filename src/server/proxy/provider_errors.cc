#include "server/proxy/provider_errors.h"

#include <absl/time/clock.h>
#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

#include "rules/spec.h"
#include "server/common/bans.h"
#include "server/common/limit_headers.h"
#include "server/config/api_keys.h"
#include "server/forms/targets.h"
#include "server/proxy/quota_headers.h"
#include "support/text.h"
#include "wire/replies.h"

namespace sluice::server {
namespace {

/// Told to wait longer, an SDK either retries early or hangs for all that time.
constexpr std::chrono::minutes kLongestWaitToSitOut{1};

bool has_google_headers(const Head& request) {
  return request.find(kGoogleKeyHeader) || request.find("X-Goog-Api-Client");
}

std::string_view anthropic_type(int status) {
  switch (status) {
    case 401:
      return "authentication_error";
    case 403:
      return "permission_error";
    case 404:
      return "not_found_error";
    case 413:
      return "request_too_large";
    case 429:
      return "rate_limit_error";
    case 504:
      return "timeout_error";
    default:
      return status < 500 ? "invalid_request_error" : "api_error";
  }
}

std::string_view google_status(int status) {
  switch (status) {
    case 401:
      return "UNAUTHENTICATED";
    case 403:
      return "PERMISSION_DENIED";
    case 404:
      return "NOT_FOUND";
    case 429:
      return "RESOURCE_EXHAUSTED";
    case 504:
      return "DEADLINE_EXCEEDED";
    default:
      return status < 500 ? "INVALID_ARGUMENT" : "UNAVAILABLE";
  }
}

std::string openai_error(const Refusal& refusal, const std::string& message,
                         std::string_view spent) {
  std::string_view type = refusal.status < 500 ? "invalid_request_error" : "server_error";
  std::string_view code = refusal.status == 401 ? R"("invalid_api_key")" : "null";
  if (refusal.status == 429) {
    type = spent;
    code = R"("rate_limit_exceeded")";
  }
  return fmt::format(R"({{"error":{{"message":{},"type":"{}","param":{},"code":{}}}}})", message,
                     type, refusal.field.empty() ? "null" : wire::json_string(refusal.field), code);
}

/// `spent` is "requests" or "tokens" for a 429.
Response provider_error(const Refusal& refusal, const Head& request, std::string_view spent) {
  Response response{.status = refusal.status};
  const std::string message = wire::json_string(refusal.what());
  switch (provider_of(request)) {
    case Provider::openai:
      response.body = openai_error(refusal, message, spent);
      break;
    case Provider::anthropic:
      response.body = fmt::format(R"({{"type":"error","error":{{"type":"{}","message":{}}}}})",
                                  anthropic_type(refusal.status), message);
      break;
    case Provider::google:
      response.body = fmt::format(R"({{"error":{{"code":{},"message":{},"status":"{}"}}}})",
                                  refusal.status, message, google_status(refusal.status));
      break;
    case Provider::ollama:
      response.body = fmt::format(R"({{"error":{}}})", message);
      break;
  }
  return response;
}

/// Like "100 tokens", or "a budget of 2.50".
std::string size_of(const LimitStatus& limit) {
  if (limit.unit() != detail::kMoney) return fmt::format("{} {}", limit.limit(), limit.unit());
  std::string fraction = fmt::format("{:06}", limit.limit() % detail::kMillionths);
  while (fraction.size() > 2 && fraction.ends_with('0')) fraction.pop_back();
  return fmt::format("a budget of {}.{}", limit.limit() / detail::kMillionths, fraction);
}

Response denial_body(const Decision& decision, const Head& request) {
  const int status = status_of(decision);
  if (status == 503)
    return provider_error({503, "the rate limit cannot be checked at the moment"}, request, "");
  if (decision.reason() == Reason::overloaded)
    return provider_error({status, kOverloaded}, request, "requests");
  if (is_ban(decision)) return provider_error({status, kBanned}, request, "requests");
  const auto limit = std::ranges::find_if(decision.limits(), [&](const LimitStatus& one) {
    return !one.allowed() && !one.shadow() &&
           (decision.retryable() || one.retry_after().count() == 0);
  });
  if (limit == decision.limits().end())
    return provider_error({status, "too many requests are waiting"}, request, "requests");
  const std::string rule =
      fmt::format("{} ({})", detail::in_quotes(limit->name()), size_of(*limit));
  const bool of_tokens = limit->unit().ends_with("tokens") || limit->unit() == detail::kMoney;
  const char* const advice =
      of_tokens && limit->limit() > 0 ? "; shorten the prompt or lower the output cap" : "";
  const char* const cause =
      decision.reason() == Reason::blocked ? "blocked for exceeding " : "rate limit reached for ";
  const std::string message =
      decision.retryable() ? cause + rule
                           : fmt::format("the request can never fit the limit {}{}", rule, advice);
  return provider_error({status, message}, request, of_tokens ? "tokens" : "requests");
}

}  // namespace

Provider provider_of(const Head& request) {
  if (request.find("Anthropic-Version")) return Provider::anthropic;
  const std::optional<ModelRoute> route = find_model_route(normal_path(request.target()));
  if (route && route->is_known) return route->api->provider;
  static const RE2 google_path(R"(^/(upload/)?v1(beta|alpha)\d*/|/models/[^?]+:\w+(\?|$))");
  const bool is_google =
      has_google_headers(request) ||
      (!request.find("Authorization") && RE2::PartialMatch(request.target(), google_path));
  return is_google ? Provider::google : Provider::openai;
}

Response as_provider_error(const Refusal& refusal, const Head& request) {
  Response response = provider_error(refusal, request, "requests");
  if (refusal.status == 401) response.add_header("WWW-Authenticate", "Bearer");
  return response;
}

Response provider_denial(const Decision& decision, const Head& request,
                         const std::optional<ModelRoute>& route, bool legacy_headers) {
  Response response = denial_body(decision, request);
  add_limit_headers(response, decision, legacy_headers);
  response.headers += quota_headers(decision, absl::Now(), provider_of(request), Head()).lines;
  if (decision.retryable()) {
    // One more, since an SDK's timer may fire up to a millisecond early.
    response.add_header(
        "retry-after-ms",
        fmt::to_string(
            std::chrono::ceil<std::chrono::milliseconds>(decision.retry_after()).count() + 1));
  }
  if (decision.retryable() && decision.retry_after() <= kLongestWaitToSitOut) return response;
  response.add_header("x-should-retry", "false");
  if (response.status == 429 && route && route->api->retries_every_429 &&
      has_google_headers(request))
    response.status = 403;
  return response;
}

}  // namespace sluice::server
