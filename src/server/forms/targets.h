#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "support/text.h"

namespace sluice::server {

using detail::percent_decoded;

/// The path of a request target: decoded, with single slashes, and with . and .. resolved.
std::string normal_path(std::string_view target);

/// The same as an application that routes on the bare target sees it: .. and escaped slashes stay.
std::string literal_path(std::string_view target);

/// The target's path without each segment's ;parameters, as Java's servers route it.
std::string without_path_parameters(std::string_view target);

/// In lower case, without a port or a final dot.
std::string normal_host(std::string_view authority);

/// The decoded values of a query parameter.
std::vector<std::string> query_values(std::string_view target, std::string_view name);
/// The decoded names of all the query's parameters.
std::vector<std::string> query_names(std::string_view target);

/// The target without the query parameters of that name.
std::string without_parameter(std::string_view target, std::string_view name);

}  // namespace sluice::server
