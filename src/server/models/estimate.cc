#include "server/models/estimate.h"

#include "rules/scalars.h"

namespace sluice::server {
namespace {

using detail::Amount;
using detail::Wide;

/// The output that takes a quarter of the check's budget, or what the input leaves of it if that is
/// less. Nothing if output costs nothing in its unit.
std::optional<Wide> room_for_output(const detail::Check& check, Amount input, const Price* price) {
  const std::string& unit = check.label.unit;
  const bool is_money = unit == detail::kMoney && price != nullptr;
  const Amount scale = is_money ? detail::kPriceScale : 1;
  const Amount each =
      is_money ? price->output.value_or(0) : cost_of({.output = 1}, nullptr).find(unit).value_or(0);
  if (each == 0) return std::nullopt;
  const Amount capacity = check.claim.quota.capacity() / check.label.shortcuts.shards;
  const Amount left = capacity - cost_of({.input = input}, price).find(unit).value_or(0);
  // At least 1, so that a budget that is exactly spent denies.
  return std::min(std::max<Wide>(1, Wide{capacity} * scale / 4 / each), Wide{left} * scale / each);
}

}  // namespace

Tokens estimate(const Endpoint& endpoint, const ModelRequest& request, const detail::Checks& checks,
                const Price* price, const ProxyPolicy& policy) {
  if (!endpoint.writes) return {.input = request.input};
  const auto each = static_cast<double>(request.output_cap.value_or(policy.default_output_tokens));
  Tokens tokens{.input = request.input,
                .output = as_amount(each * static_cast<double>(request.choices))};
  for (const detail::Check& check : checks) {
    if (request.output_cap || check.claim.shadow || !is_model_unit(check.label.unit)) continue;
    if (const std::optional<Wide> room = room_for_output(check, tokens.input, price))
      tokens.output = static_cast<Amount>(std::clamp<Wide>(*room, 0, tokens.output));
  }
  return tokens;
}

}  // namespace sluice::server
