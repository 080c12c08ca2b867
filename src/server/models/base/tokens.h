#pragma once

#include <cmath>
#include <cstdint>
#include <string_view>

#include "algorithms/arithmetic.h"
#include "server/config/prices.h"
#include "server/config/proxy_policy.h"
#include "sluice/request.h"

namespace sluice::server {

struct Tokens {
  /// All of it, including the two kinds below.
  detail::Amount input = 0;
  detail::Amount output = 0;
  detail::Amount cache_read = 0;
  detail::Amount cache_write = 0;
};

/// In each of kModelUnits, but without money if there is no price.
Cost cost_of(const Tokens& tokens, const Price* price);

/// Rounded up, and within the bounds of a cost.
inline detail::Amount as_amount(double number) {
  return static_cast<detail::Amount>(
      std::ceil(std::clamp(number, 0.0, static_cast<double>(detail::kMaxAmount))));
}

/// How many tokens a piece of UTF-8 is likely to make. It may be cut anywhere.
double likely_tokens(std::string_view text, const ProxyPolicy& policy);

}  // namespace sluice::server
