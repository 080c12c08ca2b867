#pragma once

#include <absl/container/inlined_vector.h>
#include <absl/functional/function_ref.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "rules/spec.h"
#include "sluice/request.h"

namespace sluice::detail {

/// Finds which of many `when`s hold for a request, without trying each.
///
/// It only rules out those that cannot hold, by their exact values, prefixes, routes and networks.
/// The caller tests the rest, so the answer is always that of a scan.
class ConditionIndex {
 public:
  using When = std::vector<ConditionSpec>;
  using Places = absl::InlinedVector<std::uint32_t, 4>;
  /// Whether the `when` at this place in the list holds.
  using Holds = absl::FunctionRef<bool(std::size_t place)>;

  ConditionIndex() = default;
  /// The conditions must be valid. It keeps no reference to them.
  explicit ConditionIndex(const std::vector<const When*>& list);

  [[nodiscard]] std::optional<std::size_t> first(const Attributes& attributes, Holds holds) const;
  /// In the order of the list.
  [[nodiscard]] Places all(const Attributes& attributes, Holds holds) const;

 private:
  class Node;
  class Branch;
  using Visit = absl::FunctionRef<void(const Places&)>;

  /// Null if the list is empty.
  std::shared_ptr<const Node> root_;
};

}  // namespace sluice::detail
