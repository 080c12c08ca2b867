#pragma once

#include <fmt/format.h>

#include <string>

#include "replay/lines.h"
#include "wire/requests.h"

namespace sluice::replay {

/// Reading can go on after it.
[[noreturn]] inline void refuse_line(const std::string& complaint) {
  throw wire::BadRequest("", complaint);
}

inline void check_length(std::string_view text, std::string_view what = "line") {
  if (text.size() > Lines::kLongest)
    refuse_line(fmt::format("the {} is longer than {} bytes", what, Lines::kLongest));
}

}  // namespace sluice::replay
