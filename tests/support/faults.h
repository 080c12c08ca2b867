#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "tests/support/process.h"

namespace sluice::test {

/// Real servers, and one thing that goes wrong with them.
struct Fault {
  std::string url;
  /// Causes the fault, and returns at the moment that Redis is ready again.
  std::function<void()> strike;
  /// Whether every acknowledged charge survives.
  bool keeps_state = true;
  /// Whether callers should notice nothing.
  bool harmless = false;
};

const std::vector<std::string>& fault_names();
/// The servers live as long as the result. A fault that mends lasts for `outage`.
Fault prepare_fault(const std::string& name, std::chrono::milliseconds outage);

}  // namespace sluice::test
