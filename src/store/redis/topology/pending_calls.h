#pragma once

#include <deque>
#include <functional>
#include <queue>
#include <string_view>
#include <vector>

#include "store/redis/net/event_loop.h"
#include "store/redis/protocol/call.h"

namespace sluice::detail {

/// Sees to it that every call is answered once, by its deadline.
class PendingCalls {
 public:
  struct Hooks {
    /// May change the result. Runs just before the caller's completion.
    std::function<void(const Call&, Result&)> on_answer;
    /// Redis's result for a call that was already answered.
    std::function<void(const Call&, const Result&)> on_late_result;
    /// Whether the call's server is connected and not silent.
    std::function<bool(const Call&)> is_answering;
  };

  PendingCalls(EventLoop& loop, Hooks hooks) : alarm_(loop), hooks_(std::move(hooks)) {}

  void track(const CallPtr& call);
  void answer(const CallPtr& call, Result&& result);
  /// Does nothing to a call that has its answer.
  void fail(const CallPtr& call, std::string_view why);
  /// For a call that has run out of time: an overload if its server is answering, else an outage.
  void give_up(const CallPtr& call);
  [[nodiscard]] bool empty() const { return unanswered_ == 0; }

 private:
  /// Has its own copy of the deadline, so that ordering the heap touches no call.
  struct Due {
    Micros deadline = 0;
    CallPtr call;

    bool operator<(const Due& other) const { return deadline > other.deadline; }
  };

  /// The unanswered call that is due first, or null. Forgets the answered ones before it.
  const Due* earliest();
  void set_alarm(Micros due);
  void expire();

  /// Most calls come in the order of their deadlines, and need no heap.
  std::deque<Due> in_order_;
  std::priority_queue<Due> out_of_order_;
  std::size_t unanswered_ = 0;
  Alarm alarm_;
  Micros alarm_due_ = 0;
  Hooks hooks_;
};

}  // namespace sluice::detail
