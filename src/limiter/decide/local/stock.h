#pragma once

#include <absl/container/inlined_vector.h>

#include <vector>

#include "algorithms/decide.h"

namespace sluice::detail {

/// Quota of one key that Redis has granted and this instance has yet to spend.
class Stock {
 public:
  struct Block {
    Amount left = 0;
    Micros expires = 0;
    Mark mark;
    std::uint64_t serial = 0;
  };
  /// Pieces of blocks, each with its amount in `left`.
  using Blocks = absl::InlinedVector<Block, 1>;

  [[nodiscard]] Amount available(Micros now) const;
  /// `cost` must be available.
  Blocks take(Amount cost, Micros now);
  /// Undoes `take`. Returns the pieces whose blocks have gone, or that would make it hold over
  /// `most`.
  Blocks put_back(const Blocks& taken, Amount most, Micros now);

  /// Adds what Redis granted at `store_time` to a call made at `asked`. Returns when it expires.
  Micros add(const Quota& quota, Amount size, const Outcome& granted, Micros asked,
             Micros store_time);
  /// Removes the blocks that expire by `time`, and returns those that have something left.
  Blocks remove_expired(Micros time);

  void note_demand(const Quota& quota, Amount cost, Micros now);
  /// Half of what a block's life is likely to see, so that it is seldom handed back.
  [[nodiscard]] Amount usual_block() const { return std::max(demand_, earlier_demand_) / 2; }
  /// How much to ask for now, so as to hold at most `most`; 0 for nothing. Redis is thought to have
  /// `remaining`, for `instances` to share.
  [[nodiscard]] Amount next_block(const Quota& quota, Amount most, Amount remaining,
                                  std::int64_t instances, Micros now) const;

 private:
  std::vector<Block> blocks_;
  std::uint64_t last_serial_ = 0;
  /// Demand in this period and the one before, each as long as a block's life.
  Micros period_start_ = 0;
  Amount demand_ = 0;
  Amount earlier_demand_ = 0;
};

/// How long to let quota gather in a spent key, so that it comes in blocks rather than singly.
Micros gathering_time(const Quota& quota);
/// How much that is.
Amount gathered_amount(const Quota& quota);

}  // namespace sluice::detail
