#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tests/conformance/model.h"

namespace sluice::test {

struct Step {
  enum class Kind : std::uint8_t {
    wait,
    acquire,
    peek,
    settle,
    renew,
    reset,
    change_limit,
    state_limit,
    store_limit,
    credit,
    ban
  };

  Kind kind = Kind::wait;
  /// Microseconds, a cost or a limit.
  std::int64_t amount = 0;
  /// For acquire, how many go at once. Otherwise which ticket or rule, counted round.
  std::size_t number = 1;
  /// For acquire, an id; 0 is none.
  int id = 0;
  bool success = true;
  /// Who asks, where a rule is fair.
  int member = 0;
  /// Set for a settlement as throttled.
  std::optional<std::int64_t> pause_ms;
};

struct History {
  /// The model defines tickets, and a clock that runs backwards, but not both at once.
  /// Only `everything` has several members.
  enum class Flavour : std::uint8_t { backward_clock, accounting, everything };

  static History random(std::uint64_t seed, Flavour flavour);
  [[nodiscard]] std::string to_string() const;

  std::vector<ModelRule> rules;
  std::vector<Step> steps;
};

std::string to_yaml(const std::vector<ModelRule>& rules);

}  // namespace sluice::test
