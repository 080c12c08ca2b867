#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include <deque>
#include <list>

#include "store/redis/protocol/call.h"

namespace sluice::detail {

/// The calls that wait to be sent to one server.
///
/// While the server keeps up, this is a plain queue. When it does not, the calls are sorted into
/// lanes that take turns: one for each combination of busy keys, and a common one for the rest. A
/// flood then waits behind itself, and other calls wait for no more than its turn.
class FairQueue {
 public:
  /// A key is busy while more calls than this wait for it.
  static constexpr int kBusyAbove = 16;

  void push(CallPtr call);
  /// For calls that were taken and must be sent again. They keep their order.
  void put_back(std::vector<CallPtr> calls);
  /// Call it when calls have to be left waiting.
  void sort_into_lanes();

  /// Offers unanswered calls to `take`, which returns the weight of each, until `room` is used up.
  /// `take` may push more.
  ///
  /// A busy lane whose oldest call has a deadline before `too_late` cannot serve them all. It
  /// offers its newest instead, which still have time, and leaves the oldest to expire.
  void serve(int room, Micros too_late, absl::FunctionRef<int(CallPtr&&)> take);
  std::vector<CallPtr> take_all();

  /// Counts some that have been answered already.
  [[nodiscard]] std::size_t size() const { return arrivals_.size() + in_lanes_; }
  [[nodiscard]] bool is_congested() const { return in_lanes_ > 0; }
  [[nodiscard]] bool has_busy_keys() const { return lanes_.size() > lanes_by_name_.count(0); }

 private:
  struct Lane {
    /// A hash of its busy keys; 0 for the common lane.
    std::size_t name = 0;
    std::deque<CallPtr> calls;
    /// What is left of its turn.
    int credit = 0;
  };

  void count(const Call& call, int change);
  [[nodiscard]] std::size_t lane_name(const Call& call) const;
  Lane& lane_named(std::size_t name);
  CallPtr pop_from_first_lane(Micros too_late);

  std::deque<CallPtr> arrivals_;
  /// In the order of their turns.
  std::list<Lane> lanes_;
  absl::flat_hash_map<std::size_t, Lane*> lanes_by_name_;
  /// How many calls in lanes use each key, by its hash.
  absl::flat_hash_map<std::size_t, int> loads_;
  std::size_t in_lanes_ = 0;
};

}  // namespace sluice::detail
