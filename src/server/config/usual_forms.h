#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "rules/spec.h"
#include "server/config/sources.h"

// The forms that Sluice gives attributes when it reads a request itself.
namespace sluice::server {

/// The values of `via` for such requests.
inline constexpr detail::Words<3> kWaysIn = {"auth", "proxy", "envoy"};

/// The value of a declared attribute, for the text in its place in a request.
std::string declared_value(const AttributeSource& source, std::string_view text);

/// What an operator means by this value of an attribute. Nothing if it has no other form, or none
/// that means the same, as with a path that has a query.
std::optional<std::string> usual_value(std::string_view attribute, std::string_view value,
                                       std::span<const AttributeSource> sources);

/// Gives each text in the conditions its usual form, where that differs.
void add_usual_forms(std::vector<detail::ConditionSpec>& when,
                     std::span<const AttributeSource> sources);

}  // namespace sluice::server
