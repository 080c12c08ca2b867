#include "server/proxy/provider_errors.h"

#include <fmt/format.h>

#include <algorithm>

#include "server/common/bans.h"
#include "server/common/limit_headers.h"
#include "server/identity/targets.h"
#include "server/proxy/model_request.h"
#include "support/text.h"
#include "wire/replies.h"

namespace sluice::server {
namespace {

/// Told to wait longer, an SDK either retries early or hangs for all that time.
constexpr std::chrono::minutes kLongestBlockToSitOut{1};

std::string_view anthropic_type(int status) {
  switch (status) {
    case 401:
      return "authentication_error";
    case 403:
      return "permission_error";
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

/// `spent` is "requests" or "tokens" for a 429.
Response provider_error(const Refusal& refusal, const Head& request, std::string_view spent) {
  const int status = refusal.status;
  const std::string message = wire::json_string(refusal.what());
  if (is_for_anthropic(request)) {
    return {.status = status,
            .body = fmt::format(R"({{"type":"error","error":{{"type":"{}","message":{}}}}})",
                                anthropic_type(status), message)};
  }
  std::string_view type = status < 500 ? "invalid_request_error" : "server_error";
  std::string_view code = status == 401 ? R"("invalid_api_key")" : "null";
  if (status == 429) {
    type = spent;
    code = R"("rate_limit_exceeded")";
  }
  return {.status = status,
          .body = fmt::format(
              R"({{"error":{{"message":{},"type":"{}","param":{},"code":{}}}}})", message, type,
              refusal.field.empty() ? "null" : wire::json_string(refusal.field), code)};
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
      fmt::format("{} ({} {})", detail::in_quotes(limit->name()), limit->limit(), limit->unit());
  const bool of_tokens = limit->unit().ends_with("tokens");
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

bool is_for_anthropic(const Head& request) {
  return request.find("Anthropic-Version") ||
         model_api_of("POST", normal_path(request.target())) == ModelApi::messages;
}

Response as_provider_error(const Refusal& refusal, const Head& request) {
  Response response = provider_error(refusal, request, "requests");
  if (refusal.status == 401) response.add_header("WWW-Authenticate", "Bearer");
  return response;
}

Response provider_denial(const Decision& decision, const Head& request, bool legacy_headers) {
  Response response = denial_body(decision, request);
  add_limit_headers(response, decision, legacy_headers);
  if (decision.retryable()) {
    // One more, since an SDK's timer may fire up to a millisecond early.
    response.add_header(
        "retry-after-ms",
        fmt::to_string(
            std::chrono::ceil<std::chrono::milliseconds>(decision.retry_after()).count() + 1));
  }
  if (!decision.retryable() ||
      (decision.reason() == Reason::blocked && decision.retry_after() > kLongestBlockToSitOut))
    response.add_header("x-should-retry", "false");
  return response;
}

}  // namespace sluice::server
