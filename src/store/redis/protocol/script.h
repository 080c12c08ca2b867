#pragma once

#include <string>
#include <string_view>

namespace sluice::detail {

// The files of lua/, embedded by cmake/script.cmake.
extern const std::string_view kClockLua;
extern const std::string_view kBatchLua;
extern const std::string_view kNewsLua;

struct Script {
  /// An empty `clock` means Redis's own.
  explicit Script(std::string_view clock);

  std::string source;
  std::string sha;
  std::string news_source;
};

}  // namespace sluice::detail
