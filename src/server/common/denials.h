#pragma once

#include "server/config/config.h"
#include "server/http/message.h"
#include "sluice/decision.h"

namespace sluice::server {

/// What an end client is told of a decision that did not admit it, without the limits' headers.
Response denial_to(const Decision& decision, const DenialStyle& style);

}  // namespace sluice::server
