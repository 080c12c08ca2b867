#pragma once

#include "rules/amendments.h"
#include "rules/check.h"
#include "server/config/config.h"

namespace sluice::server {

/// Finds a request's rules. Applications disagree on .. and on escaped slashes, so a target that
/// has them meets the rules of both readings. Throws a Refusal.
detail::Checks match_request(const Attributes& attributes, std::string_view target,
                             const Config& config, const detail::Amendments& amendments);

}  // namespace sluice::server
