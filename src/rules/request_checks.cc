#include "rules/request_checks.h"

#include <fmt/format.h>

#include "algorithms/arithmetic.h"
#include "rules/bounds.h"
#include "support/access.h"

namespace sluice::detail {
namespace {

Fault fault(const std::string& field, std::string_view complaint) {
  return {.field = field, .message = fmt::format("{} {}", field, complaint)};
}

template <typename Pairs>
std::optional<Fault> find_name_fault(const Pairs& pairs, const char* field, std::size_t most) {
  if (pairs.size() > most) return fault(field, fmt::format("has more than {} entries", most));
  for (const auto& pair : pairs) {
    if (pair.first.size() > kMaxNameBytes) {
      return fault(field, fmt::format("has a name longer than {} bytes", kMaxNameBytes));
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Fault> find_fault(const Attributes& attributes) {
  const auto& values = Access::data(attributes);
  if (auto found = find_name_fault(values, "attributes", kMaxAttributes)) return found;
  for (const auto& [name, value] : values) {
    if (value.size() > kMaxValueBytes) {
      return fault("attributes." + name, fmt::format("is longer than {} bytes", kMaxValueBytes));
    }
  }
  return std::nullopt;
}

std::optional<Fault> find_fault(const Cost& cost) {
  const auto& amounts = Access::data(cost);
  if (auto found = find_name_fault(amounts, "cost", kMaxUnits)) return found;
  for (const auto& [unit, amount] : amounts) {
    if (amount < 0 || amount > kMaxAmount) {
      return fault("cost." + unit, "must be a whole number from 0 to 10^15");
    }
  }
  return std::nullopt;
}

std::optional<Fault> find_fault(const AcquireOptions& options) {
  const auto& given = Access::data(options);
  if (given.id && (given.id->empty() || given.id->size() > kMaxIdBytes)) {
    return fault("id", fmt::format("must be 1 to {} bytes long", kMaxIdBytes));
  }
  if (given.max_wait.count() < 0 || given.max_wait > std::chrono::hours(1)) {
    return fault("max_wait_ms", "must be from 0 to 3600000");
  }
  return std::nullopt;
}

}  // namespace sluice::detail
