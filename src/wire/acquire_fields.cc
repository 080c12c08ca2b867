#include "wire/acquire_fields.h"

#include <fmt/format.h>

#include "rules/bounds.h"

namespace sluice::wire {

Cost read_cost(const json::value& value) {
  constexpr std::string_view kRange = "must be a whole number from 0 to 10^15";
  if (!value.is_object()) {
    if (const auto requests = whole_number(value)) return *requests;
    refuse("cost", fmt::format("{}, or an object of them by unit", kRange));
  }
  Cost cost;
  for (const auto& entry : read_object(value, "cost", detail::kMaxUnits)) {
    const std::optional<std::int64_t> amount = whole_number(entry.value());
    if (!amount) refuse("cost." + std::string(entry.key()), kRange);
    cost.set(entry.key(), *amount);
  }
  return cost;
}

void read_acquire_field(AcquireRequest& request, std::string_view name, const json::value& value) {
  if (name == "attributes") request.attributes = read_attributes(value);
  if (name == "cost") request.cost = read_cost(value);
  if (name == "id") request.options.id(read_text(value, "id"));
  if (name == "hold") request.options.hold(read_flag(value, "hold"));
  if (name == "max_wait_ms") request.options.max_wait(read_milliseconds(value, "max_wait_ms"));
}

}  // namespace sluice::wire
