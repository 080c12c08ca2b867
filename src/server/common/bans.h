#pragma once

#include <optional>

#include "server/common/service.h"

// These denials are counted as ServerApi::deny_if_banned says.
namespace sluice::server {

/// All that an end client is told of a ban.
inline constexpr const char* kBanned = "this request is blocked";

/// A rule's block, unlike a ban, comes with the limits.
inline bool is_ban(const Decision& decision) {
  return decision.reason() == Reason::blocked && decision.limits().empty();
}

/// The denial, if a ban covers an end client's request under any reading of its target.
std::optional<Decision> find_ban(const detail::ServerApi& api, const Attributes& attributes,
                                 std::string_view target, const Config& config,
                                 detail::Intent intent = detail::Intent::acquire);

/// The denial, if a caller of the API states in another form what a ban has in its usual one.
std::optional<Decision> find_ban_on_other_spelling(const Service& service,
                                                   const Attributes& attributes,
                                                   detail::Intent intent);

}  // namespace sluice::server
