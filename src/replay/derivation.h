#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include "sluice/request.h"

namespace sluice::replay {

/// How the server turns what a log states into attributes.
struct Derivation {
  std::function<void(Attributes&, std::string_view name, std::string_view value)> set;
  /// For the attributes of a line that states them all, as the proxy's usage log does.
  std::function<void(Attributes&)> restore;
  /// The attributes that come from a path with its query.
  std::set<std::string> target_attributes;
  /// The header that each of these attributes comes from.
  std::map<std::string, std::string> header_attributes;
  /// The client behind the trusted proxies. Not set if there are none.
  std::function<std::string(std::string_view peer, std::string_view forwarded_for)> client;
};

}  // namespace sluice::replay
