#pragma once

#include <optional>
#include <vector>

#include "server/config/fields.h"

namespace sluice::server {

/// For a million tokens, times kPriceScale.
struct Price {
  std::int64_t input = 0;
  std::int64_t cached_input = 0;
  std::int64_t cache_write = 0;
  /// A model that writes nothing needs none.
  std::optional<std::int64_t> output;
};

struct PriceEntry {
  When when;
  Price price;
};

std::vector<PriceEntry> read_prices(const detail::YamlField& section, WhenReader& whens);

/// The first that applies, or null.
const Price* find_price(const std::vector<PriceEntry>& prices, const Attributes& attributes);

}  // namespace sluice::server
