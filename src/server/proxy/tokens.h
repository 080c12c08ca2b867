#pragma once

#include <cmath>
#include <cstdint>
#include <string_view>

#include "algorithms/arithmetic.h"
#include "server/config/config.h"
#include "sluice/request.h"

namespace sluice::server {

struct Tokens {
  detail::Amount input = 0;
  detail::Amount output = 0;
  /// Some upstreams report a total above the sum of its parts.
  detail::Amount least_total = 0;

  [[nodiscard]] Cost as_cost() const {
    const auto bounded = [](detail::Amount amount) { return std::min(amount, detail::kMaxAmount); };
    return {{"tokens", bounded(std::max(least_total, input + output))},
            {"input_tokens", bounded(input)},
            {"output_tokens", bounded(output)}};
  }
};

/// Rounded up, and within the bounds of a cost.
inline detail::Amount as_amount(double number) {
  return static_cast<detail::Amount>(
      std::ceil(std::clamp(number, 0.0, static_cast<double>(detail::kMaxAmount))));
}

/// How many tokens a piece of UTF-8 is likely to make. It may be cut anywhere.
inline double likely_tokens(std::string_view text, const ProxyPolicy& policy) {
  std::int64_t ascii = 0;
  std::int64_t halves = 0;
  for (const char character : text) {
    const auto byte = static_cast<unsigned char>(character);
    ascii += byte < 0x80 ? 1 : 0;
    // Alphabets such as Cyrillic take two bytes a character, and Chinese takes three.
    halves += (byte >= 0xC0 ? 1 : 0) + (byte >= 0xE0 ? 1 : 0);
  }
  return (static_cast<double>(ascii) / policy.ascii_per_token) +
         (static_cast<double>(halves) * policy.tokens_per_character / 2);
}

}  // namespace sluice::server
