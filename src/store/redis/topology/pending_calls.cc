#include "store/redis/topology/pending_calls.h"

namespace sluice::detail {

void PendingCalls::track(const CallPtr& call) {
  earliest();
  if (in_order_.empty() || in_order_.back().deadline <= call->deadline) {
    in_order_.push_back({.deadline = call->deadline, .call = call});
  } else {
    out_of_order_.push({.deadline = call->deadline, .call = call});
  }
  ++unanswered_;
  if (!alarm_.is_set() || call->deadline < alarm_due_) set_alarm(call->deadline);
}

void PendingCalls::answer(const CallPtr& call, Result&& result) {
  if (call->answered()) {
    hooks_.on_late_result(*call, result);
    return;
  }
  Completion done = std::exchange(call->done, nullptr);
  --unanswered_;
  hooks_.on_answer(*call, result);
  done(std::move(result));
}

void PendingCalls::fail(const CallPtr& call, std::string_view why) {
  if (!call->answered()) answer(call, {.status = Status::unavailable, .error = std::string(why)});
}

void PendingCalls::give_up(const CallPtr& call) {
  if (hooks_.is_answering(*call)) {
    answer(call, {.status = Status::overloaded,
                  .error = "Redis is answering, but could not get to this request in time"});
  } else {
    fail(call, "Redis did not answer in time");
  }
}

const PendingCalls::Due* PendingCalls::earliest() {
  if (unanswered_ == 0) out_of_order_ = {};
  while (!in_order_.empty() && in_order_.front().call->answered()) in_order_.pop_front();
  while (!out_of_order_.empty() && out_of_order_.top().call->answered()) out_of_order_.pop();
  if (out_of_order_.empty()) return in_order_.empty() ? nullptr : &in_order_.front();
  const bool is_in_order = !in_order_.empty() && out_of_order_.top() < in_order_.front();
  return is_in_order ? &in_order_.front() : &out_of_order_.top();
}

void PendingCalls::set_alarm(Micros due) {
  alarm_due_ = due;
  alarm_.after(due - steady_micros(), [this] { expire(); });
}

void PendingCalls::expire() {
  // A flood's calls expire by the thousand, and others' replies must be read in between.
  constexpr int kMostInOneTurn = 64;
  const Micros now = steady_micros();
  int expired = 0;
  while (const Due* due = earliest()) {
    const CallPtr call = due->call;
    if (call->deadline > now || ++expired > kMostInOneTurn) {
      set_alarm(call->deadline);
      return;
    }
    give_up(call);
  }
}

}  // namespace sluice::detail
