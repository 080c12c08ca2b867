#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "rules/network.h"
#include "rules/spec.h"

// Chooses what a ConditionIndex files each `when` under.
namespace sluice::detail {

/// A set of values that can be found by hashing.
struct Term {
  enum class Kind : std::uint8_t { exact, prefix, network, route };

  Kind kind = Kind::exact;
  /// For a network, its `network_key`. For a route, its `route_form` up to the first `*`.
  std::string text;
  /// Of a prefix or a route in bytes, or of a network in bits.
  std::size_t length = 0;

  auto operator<=>(const Term&) const = default;
};

/// A `when` can hold only if the attribute's value is in one of these terms.
struct Requirement {
  std::string attribute;
  std::vector<Term> terms;
};

/// The most selective first. Empty if no condition has terms, as with a regex or a `not`.
using Requirements = std::vector<Requirement>;

/// For each `when`, the few requirements that best tell it from the others.
std::vector<Requirements> choose_requirements(
    const std::vector<const std::vector<ConditionSpec>*>& list);

/// The same for every address in a network of this many bits, and for no other network.
std::string network_key(const IpAddress& address, std::size_t bits);

}  // namespace sluice::detail
