#pragma once

#include <absl/container/node_hash_map.h>

#include <string>
#include <vector>

#include "algorithms/decide.h"
#include "replay/arrivals.h"
#include "replay/fair_run.h"
#include "replay/tally.h"
#include "support/top_keys.h"

namespace sluice::replay {

/// The most that one key got through within one window's length.
struct Burst {
  std::string key;
  detail::Amount cost = 0;
  detail::Micros start = 0;
  detail::Micros end = 0;
};

struct RuleFigures {
  detail::Algorithm algorithm = detail::Algorithm::fixed_window;
  std::int64_t matched = 0;
  Tally tally;
  Burst worst_burst;
  detail::TopKeys denied_keys{10'000};
  /// The busiest of a fair rule, once the replay has ended.
  std::vector<MemberFigures> members;
};

/// One claim for each of the rule's variants.
std::vector<detail::Claim> claims_of(const detail::CompiledRule& rule);

/// One rule's counters during a replay, and what came of its requests. Times must not go back.
class RuleRun {
 public:
  /// A different algorithm gets the rule's limits and windows, and its own defaults.
  RuleRun(const detail::CompiledRule& rule, detail::Algorithm algorithm);

  /// The question stays valid until `record` is called with its outcome.
  detail::Question open(const Hit& hit, detail::Micros now);
  void record(const Hit& hit, const detail::Outcome& outcome, bool admitted, detail::Micros now);

  RuleFigures figures;
  /// Null unless the rule is fair, and this is its own algorithm.
  std::unique_ptr<FairRun> shares;

 private:
  struct KeyState {
    detail::Counter counter;
    detail::Block block;
    /// When admitted requests started, and their costs. Those before `first` are a window old.
    absl::InlinedVector<std::pair<detail::Micros, detail::Amount>, 2> starts;
    std::size_t first = 0;
    detail::Wide recent = 0;
    detail::Micros needed_until = 0;
  };

  void note_start(const Hit& hit, detail::Micros time);

  const detail::CompiledRule& rule_;
  std::vector<detail::Claim> claims_;
  /// For each variant, the first one that shares its counters.
  std::vector<std::size_t> owners_;
  std::vector<absl::node_hash_map<std::string, KeyState>> keys_;
  std::size_t key_count_ = 0;
  std::size_t sweep_at_ = 0;
  KeyState* open_ = nullptr;
};

/// For each of the rule's variants, the first one that shares its counters.
std::vector<std::size_t> counter_owners(const detail::CompiledRule& rule);

}  // namespace sluice::replay
