#pragma once

#include <boost/json/object.hpp>

#include "server/common/service.h"
#include "server/monitor/monitor.h"

namespace sluice::server {

/// The answer of /v1/stats: this instance's rules, figures and health.
boost::json::object statistics(const Service& service, Monitor& monitor, bool is_for_admin);

/// The values behind each of these digests that this instance remembers.
boost::json::object values_behind(const std::vector<std::string>& digests);

}  // namespace sluice::server
