#pragma once

#include "rules/amendments.h"
#include "rules/check.h"
#include "server/config/config.h"

namespace sluice::server {

/// Applications disagree on .. and on escaped slashes. For a target that has them, these are the
/// attributes with the path as it is written.
std::optional<Attributes> other_reading(const Attributes& attributes, std::string_view target,
                                        const Config& config);

/// Finds a request's rules, under both readings. Throws a Refusal.
detail::Checks match_request(const Attributes& attributes, std::string_view target,
                             const Config& config, const detail::Amendments& amendments);

}  // namespace sluice::server
