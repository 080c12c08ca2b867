#pragma once

#include <vector>

#include "limiter/transaction.h"
#include "store/operation.h"

namespace sluice::detail {

[[nodiscard]] inline bool is_sharded(const Check& check) {
  return check.label.shortcuts.shards > 1;
}

/// The checks, with each sharded one replaced by all its parts.
Checks every_shard(const Checks& checks);

/// Takes one request through the shards of its rules until it passes or none is left.
class ShardSearch {
 public:
  /// Each sharded rule starts at a random shard.
  explicit ShardSearch(const Checks& checks);

  /// The checks as they were given.
  [[nodiscard]] const Checks& whole() const { return whole_; }
  /// Points the sharded ones among `checks` at the shards to try now.
  void aim(Checks& checks) const;
  /// Takes the outcomes of a denial. Returns whether other shards may yet admit the request.
  bool move_on(const Outcomes& outcomes);
  /// Whether a shard gave no answer, and its failure policy is not to be the verdict: it denies, or
  /// it would admit from a local share although another shard was seen to be spent.
  [[nodiscard]] bool is_lost(const Verdict& verdict) const;
  /// Returns whether other shards are left to try instead.
  bool skip_lost(const Verdict& verdict);
  /// Makes the result the last denial, if there was one.
  bool fall_back_on_denial(Result& result) const;
  /// Turns the last try's outcomes into those of the whole limits.
  void report(Outcomes& outcomes) const;

 private:
  struct Cursor {
    std::int64_t first = 0;
    /// How many shards before the present one denied, and what they said together.
    std::int64_t passed = 0;
    Amount remaining = 0;
    Micros reset_after = 0;
    Micros retry_after = Outcome::kNever;

    void add(const Outcome& outcome);
  };

  [[nodiscard]] std::vector<std::size_t> unanswered(const Verdict& verdict) const;

  Checks whole_;
  Outcomes last_denial_;
  std::vector<Cursor> cursors_;
};

}  // namespace sluice::detail
