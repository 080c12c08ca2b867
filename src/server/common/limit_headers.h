#pragma once

#include "server/http/message.h"
#include "sluice/decision.h"

namespace sluice::server {

/// What an end client is told for Reason::overloaded.
inline constexpr const char* kOverloaded = "the rate limiter is overloaded; try again shortly";

/// False if the request was turned away before any rule could decide it.
bool rules_decided(const Decision& decision);

/// Adds Retry-After, Sluice-Degraded, and RateLimit and RateLimit-Policy as in
/// draft-ietf-httpapi-ratelimit-headers-10. With `legacy`, also X-RateLimit-* for the tightest
/// rule. Shadow rules are left out.
void add_limit_headers(Response& response, const Decision& decision, bool legacy);

/// 200, 400, 429 or 503.
int status_of(const Decision& decision);

}  // namespace sluice::server
