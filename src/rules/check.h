#pragma once

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <string>

#include "algorithms/decide.h"
#include "rules/shortcuts.h"
#include "rules/spec.h"

namespace sluice::detail {

/// Who set a check's limit. The values are stored in tickets.
enum class LimitSource : std::uint8_t { file, request, stored };

/// How the work behind a ticket ended. If nobody saw that, it counts as both a success and a
/// failure, so walking away never gets quota back.
enum class Ending : std::uint8_t { success, failure, unseen };

inline Ending ending_of(bool success) { return success ? Ending::success : Ending::failure; }

/// What the limiter needs to know of the rule that a check came from. Stores only carry it.
struct Label {
  std::string name;
  std::string unit;
  /// Which of the rule's overrides gave the quota; see CompiledRule::Variant::identity.
  std::int64_t variant = 0;
  Count count = Count::admitted;
  bool clears_on_success = false;
  LimitSource source = LimitSource::file;
  /// Whether the rule has `limit_from`, so that only its requests can tell a key's limit.
  bool takes_limit_from_request = false;
  /// The check decides no request, so its outcome is no guide for an outage.
  bool is_bookkeeping = false;
  Policy policy;
  Shortcuts shortcuts;
  /// The part of the limit that is credit, and when that ends, on the store's clock.
  Amount credit = 0;
  Micros credit_ends = 0;
};

/// Where a check on one shard stands in the whole limit.
struct Shard {
  /// 0 if the check is not on a shard.
  std::int32_t count = 0;
  std::int32_t number = 0;
  /// How many other shards the request tried before this one.
  std::int32_t passed = 0;
  Amount whole_limit = 0;
  Amount whole_depth = 0;
};

/// One rule applied to one request: which counter, with which quota, at what cost.
struct Check {
  std::string key;
  Claim claim;
  Label label;
  Shard shard;

  [[nodiscard]] bool is_lease() const { return claim.quota.algorithm == Algorithm::concurrency; }
  /// Whether an admission gives the request a place in a leaky bucket's queue.
  [[nodiscard]] bool takes_turn() const {
    return claim.quota.algorithm == Algorithm::leaky_bucket && claim.cost > 0;
  }
  /// Whether a settlement can give the whole charge back.
  [[nodiscard]] bool depends_on_ending() const {
    return is_lease() || label.count == Count::successes || label.count == Count::failures;
  }
  /// Whether the charge is final only when the call has ended.
  [[nodiscard]] bool needs_ticket() const {
    return depends_on_ending() || label.unit != kRequests || claim.adapts();
  }
  /// Whether a settlement gives the whole charge back.
  [[nodiscard]] bool is_returned_after(Ending ending) const {
    return is_lease() || (label.count == Count::successes && ending == Ending::failure) ||
           (label.count == Count::failures && ending == Ending::success);
  }
};

using Checks = absl::InlinedVector<Check, 1>;
/// One for each check, in the same order.
using Outcomes = absl::InlinedVector<Outcome, 1>;

}  // namespace sluice::detail
