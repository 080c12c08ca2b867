#pragma once

#include <absl/container/inlined_vector.h>

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "rules/regex_pool.h"
#include "rules/spec.h"
#include "sluice/request.h"

namespace sluice::detail {

/// A compiled `when`.
class Conditions {
 public:
  /// What a request has for one attribute.
  struct Given {
    /// None if it is absent, and several if it is a list.
    std::span<const std::string_view> values;
    bool has_usual_form = false;
  };
  using Test = std::function<bool(const Given&)>;

  /// Throws ConfigError. `field` is the path of the `when`, for messages.
  Conditions(const std::vector<ConditionSpec>& specs, const std::string& field, RegexPool& regexes);

  [[nodiscard]] bool hold_for(const Attributes& attributes) const;
  /// The same when only some attributes are known. Nothing if those do not settle it.
  [[nodiscard]] std::optional<bool> hold_given(const Attributes& known) const;
  /// Whether the condition at this place among the specs holds.
  [[nodiscard]] bool holds(std::size_t place, const Attributes& attributes) const;

 private:
  // Most have one test. Keeping it inline saves a cache miss where there are many overrides.
  absl::InlinedVector<std::pair<std::string, Test>, 1> tests_;
};

}  // namespace sluice::detail
