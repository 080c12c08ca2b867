#pragma once

#include <absl/container/inlined_vector.h>

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "replay/trace.h"
#include "rules/rule_set.h"

namespace sluice::replay {

/// What a request's own attributes say of a rule's numbers.
struct Stated {
  std::optional<detail::Amount> limit;
  std::int64_t anchor = 0;

  [[nodiscard]] detail::Quota over(const detail::CompiledRule& rule, std::size_t variant) const;
  auto operator<=>(const Stated&) const = default;
};

/// A request's claim on one rule.
struct Hit {
  std::uint32_t rule = 0;
  std::uint32_t variant = 0;
  detail::Amount cost = 0;
  Stated stated;
  /// The key's values, escaped as in Redis.
  std::string key;
  /// Null unless the rule is fair.
  detail::SharingPtr sharing;
};

/// A request, cut down to what the rules make of it.
struct Arrival {
  detail::Micros time = 0;
  std::int64_t line = 0;
  /// Its place in the trace, where one line may have many.
  std::int64_t place = 0;
  absl::InlinedVector<Hit, 1> hits;
};

/// Leaves out concurrency rules, since a trace does not say when calls end. Throws
/// wire::BadRequest.
Arrival arrival_of(const Event& event, std::int64_t line, const detail::RuleSet& rules);

/// Puts nearly ordered requests in order of time. Equal times keep their order.
class ArrivalQueue {
 public:
  static constexpr std::size_t kReach = 65'536;

  void push(Arrival arrival);
  /// Needs one to be there. A request that came too late to be sorted gets the latest time so far.
  Arrival pop();

  [[nodiscard]] std::size_t size() const { return ordered_.size() + strays_.size(); }
  [[nodiscard]] std::int64_t late() const { return late_; }
  [[nodiscard]] std::int64_t first_late_line() const { return first_late_line_; }

 private:
  std::deque<Arrival> ordered_;
  /// A heap.
  std::vector<Arrival> strays_;
  detail::Micros now_ = 0;
  std::int64_t pushed_ = 0;
  std::int64_t late_ = 0;
  std::int64_t first_late_line_ = 0;
};

}  // namespace sluice::replay
