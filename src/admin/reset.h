#pragma once

#include <string>
#include <vector>

#include "admin/client.h"
#include "admin/console.h"

namespace sluice::admin {

struct ResetResult {
  /// Each counter's rule, attributes and limit, and what it had used if the server could tell.
  Items cleared;
  /// What the operator may have expected to change, and did not.
  std::vector<std::string> notes;
};

/// Throws std::runtime_error if no counter matches.
ResetResult reset_counters(const Client& client, const ResetChange& change);

}  // namespace sluice::admin
