#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <deque>
#include <mutex>
#include <string>
#include <vector>

#include "rules/rule_set.h"

namespace sluice::detail {

/// The order in which each rule tried its overrides before its latest edits. That tells which of
/// today's overrides the request of an older ticket has already failed to match. Thread-safe.
class PastOverrides {
 public:
  /// For the rules that a reload is about to replace.
  void remember(const RuleSet& outgoing);

  /// The overrides that were tried before the check's own, each as `conditions_in` its identity.
  /// Empty if that order is not remembered.
  [[nodiscard]] absl::flat_hash_set<std::int64_t> tried_before(const Check& check) const;

 private:
  static constexpr std::size_t kMostOrders = 8;
  /// The identities of the overrides, and then that of the rule's own numbers.
  using Order = std::vector<std::int64_t>;

  mutable std::mutex mutex_;
  absl::flat_hash_map<std::string, std::deque<Order>> orders_by_rule_;
};

}  // namespace sluice::detail
