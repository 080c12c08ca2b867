#include "store/backend.h"

#include <iostream>

namespace sluice::detail {

void log_to_standard_error(LogLevel level, std::string_view message) {
  if (level != LogLevel::info) std::cerr << "sluice: " + std::string(message) + '\n';
}

}  // namespace sluice::detail
