#pragma once

#include "server/http/message.h"
#include "server/models/routes.h"
#include "sluice/decision.h"

namespace sluice::server {

// Errors in the shape that the client's SDK expects.

/// OpenAI, unless the request looks like another's.
Provider provider_of(const Head& request);

/// A RefusalStyle.
Response as_provider_error(const Refusal& refusal, const Head& request);

/// With the headers that tell the providers' SDKs whether and when to retry.
Response provider_denial(const Decision& decision, const Head& request,
                         const std::optional<ModelRoute>& route, bool legacy_headers);

}  // namespace sluice::server
