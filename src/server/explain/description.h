#pragma once

#include <boost/json/object.hpp>

#include "server/config/config.h"

namespace sluice::server {

/// A rule as the dashboard lists it. What its conditions ask for may name customers, so without
/// `with_conditions` it has only the attributes that they read.
boost::json::object describe(const detail::CompiledRule& rule, const Config& config,
                             bool with_conditions);

/// What a condition asks for, as a rules file would have it, unless that is a secret.
std::string wanted_by(const detail::ConditionSpec& condition, const Config& config);

/// Makes text valid in JSON: what is not UTF-8 is percent-escaped.
std::string shown_text(std::string_view text);

/// Adds the limit, the window, and the burst or queue.
void add_quota(boost::json::object& out, const detail::Quota& quota);

inline constexpr std::size_t kMostOverridesShown = 20;

}  // namespace sluice::server
