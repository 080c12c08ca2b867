#pragma once

#include <string_view>

#include "server/config/config.h"
#include "server/identity/client_address.h"
#include "sluice/request.h"

namespace sluice::server {

/// A request that an operator asks about.
struct Question {
  Attributes attributes;
  /// As the client wrote it. Empty if Sluice would use `path` as it is given.
  std::string target;
  /// Why the request would not reach the rules, if it would not.
  std::optional<std::string> refusal;
};

/// `raw` is an HTTP request as a person pastes it, or empty. `stated` adds to what that gives.
/// Throws wire::BadRequest.
Question read_question(const Attributes& stated, std::string_view raw, const Config& config,
                       const TrustedProxies& proxies);

}  // namespace sluice::server
