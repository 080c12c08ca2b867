#pragma once

#include <string>
#include <vector>

#include "server/config/config.h"

namespace sluice::server {

/// What in the file would do nothing, or less than its author expects, in the proxy. Each starts
/// with its file and line. `places` has that of each rule.
std::vector<std::string> find_proxy_warnings(const Config& config,
                                             const std::vector<std::string>& places);

}  // namespace sluice::server
