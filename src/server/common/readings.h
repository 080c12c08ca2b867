#pragma once

#include "rules/amendments.h"
#include "rules/check.h"
#include "server/config/config.h"

namespace sluice::server {

/// Applications disagree on .., on escaped slashes and on ;parameters. For a target that has them,
/// these are the attributes with each other path that it may mean.
std::vector<Attributes> other_readings(const Attributes& attributes, std::string_view target,
                                       const Config& config);

/// Finds a request's rules, under every reading. Throws a Refusal.
detail::Checks match_request(const Attributes& attributes, std::string_view target,
                             const Config& config, const detail::Amendments& amendments);

/// The same for attributes of any length and number.
detail::Checks match_any_request(const Attributes& attributes, std::string_view target,
                                 const Config& config, const detail::Amendments& amendments);

}  // namespace sluice::server
