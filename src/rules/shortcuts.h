#pragma once

#include "algorithms/quota.h"

namespace sluice::detail {

struct RuleSpec;

/// How a rule may spare Redis. Each part is off at its default.
struct Shortcuts {
  Amount guard_limit = 0;
  Micros guard_window = 0;
  /// How long a denial is remembered.
  Micros denials = 0;
  /// The most quota that an instance holds for one key.
  Amount prefetch = 0;
  std::int32_t shards = 1;

  /// Prefetch repeats denials for a moment too, so that quota can gather into a block.
  [[nodiscard]] bool remembers_denials() const { return denials > 0 || prefetch > 0; }
  [[nodiscard]] bool local() const { return guard_limit > 0 || remembers_denials(); }
};

/// Throws ConfigError, also for a combination whose error has no bound.
Shortcuts make_shortcuts(const RuleSpec& rule, const Quota& quota);

}  // namespace sluice::detail
