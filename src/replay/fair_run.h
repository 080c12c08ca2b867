#pragma once

#include <map>
#include <optional>
#include <string>

#include "replay/arrivals.h"
#include "replay/tally.h"
#include "store/memory/shared_values.h"

namespace sluice::replay {

struct MemberFigures {
  /// As it ends a key, without the colon. Nothing for the common member.
  std::optional<std::string> name;
  Tally tally;
  detail::Amount admitted_cost = 0;
};

/// The shares of one fair rule during a replay, and what came of each member's requests.
class FairRun {
 public:
  /// Members beyond this many are decided, but not reported.
  static constexpr std::size_t kMostReported = 10'000;

  /// The terms stay valid until `record` is called with the outcome.
  const detail::ShareTerms& open(const Hit& hit, const detail::Claim& claim, detail::Micros now);
  void record(const detail::Outcome& outcome, const detail::Counter& counter);
  /// Those with the most requests first.
  [[nodiscard]] std::vector<MemberFigures> busiest(std::size_t most) const;

 private:
  detail::SharedValues values_;
  detail::Check check_;
  std::optional<detail::SharedState> state_;
  std::map<std::string, MemberFigures> members_;
};

}  // namespace sluice::replay
