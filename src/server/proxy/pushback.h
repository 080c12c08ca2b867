#pragma once

#include <absl/time/time.h>

#include <string_view>

#include "algorithms/sharing.h"
#include "server/http/head.h"

namespace sluice::server {

/// How much of a refusal's body `pushback_in` needs.
inline constexpr std::size_t kRefusalBytesRead = 4096;

bool may_be_throttled(int status);

/// What an upstream's reply says about the rate of calls. `body` is its start, for a status that
/// may be throttled.
detail::Pushback pushback_in(const Head& reply, std::string_view body, absl::Time now);

}  // namespace sluice::server
