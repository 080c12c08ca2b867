#pragma once

#include <string>
#include <string_view>

namespace sluice::detail {

// The files of lua/, embedded by cmake/script.cmake.
extern const std::string_view kClockLua;
extern const std::string_view kBatchLua;

struct Script {
  /// An empty `clock` means Redis's own.
  explicit Script(std::string_view clock);

  std::string source;
  std::string sha;
};

}  // namespace sluice::detail
