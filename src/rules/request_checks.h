#pragma once

#include <optional>
#include <string>

#include "sluice/request.h"

namespace sluice::detail {

/// What is wrong with a request. `field` is spelt as in the HTTP API.
struct Fault {
  std::string field;
  std::string message;
};

std::optional<Fault> find_fault(const Attributes& attributes);
std::optional<Fault> find_fault(const Cost& cost);
std::optional<Fault> find_fault(const AcquireOptions& options);

}  // namespace sluice::detail
