#pragma once

#include "server/http/message.h"
#include "sluice/decision.h"

namespace sluice::server {

// Errors in the shape of Anthropic's API for requests that look like its own, and else of OpenAI's.

bool is_for_anthropic(const Head& request);

/// A RefusalStyle.
Response as_provider_error(const Refusal& refusal, const Head& request);

/// With the headers that tell the providers' SDKs whether and when to retry.
Response provider_denial(const Decision& decision, const Head& request, bool legacy_headers);

}  // namespace sluice::server
