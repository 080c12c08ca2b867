#include "server/models/base/tokens.h"

#include "rules/scalars.h"

namespace sluice::server {

Cost cost_of(const Tokens& tokens, const Price* price) {
  using detail::Wide;
  const auto bounded = [](Wide amount) {
    return static_cast<detail::Amount>(std::min<Wide>(amount, detail::kMaxAmount));
  };
  Cost cost = {{"tokens", bounded(tokens.input + tokens.output)},
               {"input_tokens", bounded(tokens.input)},
               {"output_tokens", bounded(tokens.output)},
               {"uncached_tokens", bounded(tokens.input - tokens.cache_read + tokens.output)}};
  if (price == nullptr) return cost;
  // A price for a million tokens is also the number of millionths that one token costs.
  const Wide scaled = (Wide{tokens.input - tokens.cache_read - tokens.cache_write} * price->input) +
                      (Wide{tokens.cache_read} * price->cached_input) +
                      (Wide{tokens.cache_write} * price->cache_write) +
                      (Wide{tokens.output} * price->output.value_or(price->input));
  cost.set(detail::kMoney, bounded(detail::ceil_div(scaled, detail::kPriceScale)));
  return cost;
}

double likely_tokens(std::string_view text, const ProxyPolicy& policy) {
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
