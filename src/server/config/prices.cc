#include "server/config/prices.h"

#include <algorithm>

#include "rules/scalars.h"

namespace sluice::server {

std::vector<PriceEntry> read_prices(const detail::YamlField& section, WhenReader& whens) {
  constexpr std::size_t kMostPrices = 5000;
  constexpr detail::Words<5> kFields = {"when", "input", "cached_input", "cache_write", "output"};
  std::vector<PriceEntry> prices;
  for (const detail::YamlField& entry : section.items()) {
    if (prices.size() == kMostPrices) entry.fail("is one more than the 5000 that a file may have");
    const detail::YamlField::Named fields = entry.fields(kFields);
    const auto given = [&](std::string_view name) -> std::optional<std::int64_t> {
      const detail::YamlField* const field = find_field(fields, name);
      return field != nullptr ? std::optional(field->parsed(detail::parse_price)) : std::nullopt;
    };
    const std::int64_t input =
        required_field(entry, fields, "input", "2.5").parsed(detail::parse_price);
    prices.push_back({.when = whens.read(entry, fields),
                      .price = {.input = input,
                                .cached_input = given("cached_input").value_or(input),
                                .cache_write = given("cache_write").value_or(input),
                                .output = given("output")}});
  }
  return prices;
}

const Price* find_price(const std::vector<PriceEntry>& prices, const Attributes& attributes) {
  const auto found = std::ranges::find_if(
      prices, [&](const PriceEntry& entry) { return entry.when.compiled.hold_for(attributes); });
  return found == prices.end() ? nullptr : &found->price;
}

}  // namespace sluice::server
