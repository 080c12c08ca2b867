#pragma once

#include <array>
#include <string_view>

#include "algorithms/quota.h"

namespace sluice::detail {

/// In the order of the enumeration.
inline constexpr auto kAlgorithmNames = std::to_array<std::string_view>(
    {"fixed_window", "sliding_log", "sliding_window", "weighted_window", "token_bucket",
     "leaky_bucket", "concurrency"});

constexpr std::string_view name_of(Algorithm algorithm) {
  return kAlgorithmNames.at(static_cast<std::size_t>(algorithm) - 1);
}

}  // namespace sluice::detail
