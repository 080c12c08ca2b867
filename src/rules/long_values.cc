#include "rules/long_values.h"

#include <utility>

namespace sluice::detail {

LongValues& LongValues::of_process() {
  // Never destroyed, since a limiter's thread may outlive main.
  static auto* const values = new LongValues();
  return *values;
}

void LongValues::note(std::string_view digest, std::string_view values) {
  if (!is_remembering_ || values.size() > kMostBytes) return;
  const std::scoped_lock lock(mutex_);
  if (present_.size() == kMostInAGeneration) earlier_ = std::exchange(present_, {});
  present_.try_emplace(std::string(digest), values);
}

std::optional<std::string> LongValues::find(const std::string& digest) const {
  const std::scoped_lock lock(mutex_);
  for (const auto* generation : {&present_, &earlier_}) {
    if (const auto found = generation->find(digest); found != generation->end())
      return found->second;
  }
  return std::nullopt;
}

}  // namespace sluice::detail
