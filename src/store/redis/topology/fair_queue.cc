#include "store/redis/topology/fair_queue.h"

#include "store/key_hash.h"

namespace sluice::detail {
namespace {

constexpr int kBusyTurn = 32;
constexpr int kCommonTurn = 512;

}  // namespace

void FairQueue::push(CallPtr call) {
  while (!arrivals_.empty() && arrivals_.front()->answered()) arrivals_.pop_front();
  arrivals_.push_back(std::move(call));
}

void FairQueue::put_back(std::vector<CallPtr> calls) {
  arrivals_.insert(arrivals_.begin(), std::move_iterator(calls.begin()),
                   std::move_iterator(calls.end()));
}

void FairQueue::count(const Call& call, int change) {
  for (const Check& check : request_behind(*call.operation)) {
    const auto load = loads_.try_emplace(key_hash(check.key), 0).first;
    load->second += change;
    if (load->second == 0) loads_.erase(load);
  }
}

// A key that all requests share is busy for all of them, so a flood's other keys still set it
// apart. Settlements and the like have no request behind them, and so are never held up by a flood.
std::size_t FairQueue::lane_name(const Call& call) const {
  std::size_t name = 0;
  for (const Check& check : request_behind(*call.operation)) {
    const std::size_t hash = key_hash(check.key);
    if (loads_.at(hash) > kBusyAbove) name += hash;
  }
  return name;
}

FairQueue::Lane& FairQueue::lane_named(std::size_t name) {
  Lane*& lane = lanes_by_name_[name];
  if (lane == nullptr) {
    lane = &*lanes_.insert(name == 0 ? lanes_.begin() : lanes_.end(),
                           {.name = name, .credit = name == 0 ? kCommonTurn : kBusyTurn});
  }
  return *lane;
}

void FairQueue::sort_into_lanes() {
  for (const CallPtr& call : arrivals_) count(*call, 1);
  in_lanes_ += arrivals_.size();
  for (CallPtr& call : arrivals_) lane_named(lane_name(*call)).calls.push_back(std::move(call));
  arrivals_.clear();
}

CallPtr FairQueue::pop_from_first_lane(Micros too_late) {
  std::deque<CallPtr>& calls = lanes_.front().calls;
  const bool takes_newest =
      lanes_.front().name != 0 && !calls.front()->answered() && calls.front()->deadline < too_late;
  CallPtr call = std::move(takes_newest ? calls.back() : calls.front());
  takes_newest ? calls.pop_back() : calls.pop_front();
  --in_lanes_;
  count(*call, -1);
  return call;
}

void FairQueue::serve(int room, Micros too_late, absl::FunctionRef<int(CallPtr&&)> take) {
  const auto offer = [&](CallPtr call) {
    const int weight = call->answered() ? 0 : take(std::move(call));
    room -= weight;
    return weight;
  };
  if (is_congested()) sort_into_lanes();
  while (room > 0 && is_congested()) {
    Lane& lane = lanes_.front();
    while (room > 0 && lane.credit > 0 && !lane.calls.empty())
      lane.credit -= offer(pop_from_first_lane(too_late));
    if (lane.calls.empty()) {
      lanes_by_name_.erase(lane.name);
      lanes_.pop_front();
    } else if (lane.credit <= 0) {
      lane.credit += lane.name == 0 ? kCommonTurn : kBusyTurn;
      lanes_.splice(lanes_.end(), lanes_, lanes_.begin());
    }
  }
  // Only those that are here now, so that callers who ask again at once cannot keep this going.
  for (auto left = arrivals_.size(); room > 0 && left > 0 && !arrivals_.empty(); --left) {
    CallPtr call = std::move(arrivals_.front());
    arrivals_.pop_front();
    offer(std::move(call));
  }
}

std::vector<CallPtr> FairQueue::take_all() {
  std::vector<CallPtr> all;
  for (const Lane& lane : lanes_) all.insert(all.end(), lane.calls.begin(), lane.calls.end());
  all.insert(all.end(), arrivals_.begin(), arrivals_.end());
  *this = {};
  return all;
}

}  // namespace sluice::detail
