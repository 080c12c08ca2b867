#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "replay/arrivals.h"

namespace sluice::replay {

struct Goal {
  /// The largest share that may be denied, from 0 to 1.
  double share = 0;
  /// Of the keys, where one denial makes a key count; otherwise of the requests.
  bool of_keys = false;
};

struct Suggestion {
  detail::Amount limit = 0;
  /// For a token bucket.
  std::optional<detail::Amount> burst;
  /// Requests or keys, as the goal has it.
  std::int64_t denied = 0;
  std::int64_t total = 0;
};

/// Keeps one rule's requests, and searches for its smallest numbers that meet a goal.
class Suggester {
 public:
  explicit Suggester(const detail::CompiledRule& rule);

  void add(const Hit& hit, detail::Micros time);
  /// Nothing if the rule's own numbers met no request, or its overrides alone miss the goal.
  [[nodiscard]] std::optional<Suggestion> suggest(const Goal& goal) const;

 private:
  struct Sample {
    detail::Micros time = 0;
    detail::Amount cost = 0;
    /// See `quotas_`.
    std::uint32_t quota = 0;
  };

  /// Stops counting once it is past `enough`.
  [[nodiscard]] std::int64_t denials(const Suggestion& numbers, bool of_keys,
                                     std::int64_t enough) const;

  const detail::CompiledRule& rule_;
  /// The rule is compiled again for each pair of numbers tried.
  mutable detail::RegexPool regexes_{detail::RegexPool::Cost::unlimited};
  std::vector<std::size_t> owners_;
  absl::flat_hash_map<std::pair<std::size_t, std::string>, std::vector<Sample>> samples_;
  /// Numbers each pair of a variant and stated numbers that a request has had.
  std::map<std::pair<std::uint32_t, Stated>, std::uint32_t> quotas_;
  std::int64_t requests_ = 0;
  bool met_own_numbers_ = false;
};

}  // namespace sluice::replay
