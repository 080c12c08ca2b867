#include "limiter/waiting/waiting.h"

#include "rules/keys.h"

namespace sluice::detail {
namespace {

constexpr Micros kMostJitter = 25 * kMillisecond;
// A lease is usually freed long before it runs out, and maybe through another instance.
constexpr Micros kShortestPoll = 5 * kMillisecond;
constexpr Micros kLongestPoll = 200 * kMillisecond;

bool delays_start(const Check& check) { return check.takes_turn() && !check.claim.shadow; }

/// All the shards of a counter have one line.
std::string line_of(const std::string& key) { return std::string(counter_name(key)); }

}  // namespace

class Waiting::Wait final : public WaitingRoom::Waiter, public std::enable_shared_from_this<Wait> {
 public:
  Wait(Waiting& stage, Request request, VerdictDone done)
      : Waiter(stage.room_), stage_(stage), request_(std::move(request)), done_(std::move(done)) {
    request_.revocable = true;
    if (request_.max_wait > 0) request_.put_off_attempts();
  }

  void try_now() {
    Request request = request_;
    for (Check& check : request.checks) {
      if (request.max_wait > 0 && delays_start(check))
        check.claim.quota.limit_wait(std::max<Micros>(0, patience()));
    }
    stage_.next().decide(std::move(request), [self = shared_from_this()](Verdict&& verdict) {
      self->verdict_ = std::move(verdict);
      if (!self->first_answered_) self->first_answered_ = self->now();
      self->verdict_.admitted() ? self->on_admission() : self->on_denial();
    });
  }

  void wake(Reason reason) override {
    if (reason != Reason::ok) {
      give_up(reason);
    } else if (verdict_.admitted()) {
      finish();
    } else {
      request_.deadline = stage_.context_.store->next_deadline();
      try_now();
    }
  }

 private:
  [[nodiscard]] Micros now() const { return stage_.context_.clock.now(); }
  [[nodiscard]] Micros last_try_at() const { return request_.began + request_.max_wait; }
  [[nodiscard]] Micros patience() const { return last_try_at() - now(); }

  void on_admission() {
    if (request_.has_waited) room_.leave_line(*this, true);
    const Checks& checks = *verdict_.checks;
    const Check* queue = nullptr;
    Micros wait = -1;
    for (std::size_t i = 0; request_.hold && i < checks.size(); ++i) {
      if (!delays_start(checks[i]) || verdict_.outcomes[i].wait <= wait) continue;
      queue = &checks[i];
      wait = verdict_.outcomes[i].wait;
    }
    if (queue != nullptr && (wait > 0 || room_.has_turns(queue->key))) {
      watch_for_stop();
      const WaitingRoom::Turn turn{.due = now() + wait,
                                   .latest = request_.deadline + wait,
                                   .slack = stage_.context_.timeout};
      const Reason refusal =
          room_.wait_for_turn(shared_from_this(), queue->key, turn, request_.stop);
      if (refusal != Reason::ok) give_up(refusal);
    } else if (request_.has_waited && request_.stop.stop_requested()) {
      give_up(Reason::cancelled);
    } else {
      finish();
    }
  }

  void on_denial() {
    const bool may_wait = request_.max_wait > 0 && verdict_.reason == Reason::over_limit;
    const Reason refusal = may_wait ? join_line() : Reason::over_limit;
    if (refusal == Reason::cancelled || refusal == Reason::shutting_down) {
      give_up(refusal);
    } else if (refusal != Reason::ok) {
      finish();
    }
  }

  /// Joins the line of the rule that will hold the request longest. Returns ok if it did.
  Reason join_line() {
    const Micros time = now();
    const Micros left = last_try_at() - time;
    const Check* slowest = nullptr;
    Micros pause = 0;
    for (std::size_t i = 0; i < verdict_.outcomes.size(); ++i) {
      const Check& check = (*verdict_.checks)[i];
      const Outcome& outcome = verdict_.outcomes[i];
      if (check.claim.shadow) continue;
      Micros retry = outcome.retry_after;
      if (retry == Outcome::kNever) return Reason::over_limit;
      if (check.is_lease()) {
        retry =
            std::min(retry, std::clamp((time - request_.began) / 8, kShortestPoll, kLongestPoll));
      } else if (std::max(retry, outcome.wait) > left) {
        return Reason::over_limit;
      }
      if (retry <= pause) continue;
      pause = retry;
      slowest = &check;
    }
    if (slowest == nullptr || left <= 0) return Reason::over_limit;
    pause += jitter(std::min(kMostJitter, pause / 16));
    request_.has_waited = true;
    watch_for_stop();
    return room_.wait_in_line(shared_from_this(), line_of(slowest->key),
                              time + std::min(pause, left), last_try_at(), request_.stop);
  }

  void watch_for_stop() {
    if (on_stop_ || !request_.stop.stop_possible()) return;
    on_stop_.emplace(request_.stop, [weak = weak_from_this()] {
      if (const auto self = weak.lock()) self->room_.cancel(self);
    });
  }

  void give_up(Reason reason) {
    const bool had_charges = !verdict_.undo.empty();
    std::ignore = verdict_.ticket.detach();
    verdict_.take_back([](const Check& check) { return check.label.count != Count::attempts; });
    verdict_.reason = reason;
    const std::shared_ptr<const Checks> checks = verdict_.checks;
    finish();
    for (std::size_t i = 0; had_charges && i < checks->size(); ++i)
      stage_.on_refund((*checks)[i].key);
  }

  void finish() {
    if (request_.has_waited) room_.leave_line(*this, false);
    verdict_.first_answered = first_answered_;
    std::exchange(done_, nullptr)(std::move(verdict_));
  }

  Waiting& stage_;
  const KeepAlive alive_ = stage_.context_.keep_alive();
  WaitingRoom& room_ = stage_.room_;
  Request request_;
  VerdictDone done_;
  /// Of the latest try.
  Verdict verdict_;
  std::optional<Micros> first_answered_;
  std::optional<std::stop_callback<std::function<void()>>> on_stop_;
};

bool Waiting::is_needed_for(const Request& request) const {
  return request.max_wait > 0 ||
         (request.hold && std::ranges::any_of(request.checks, delays_start));
}

void Waiting::handle(Request&& request, VerdictDone&& done) {
  std::make_shared<Wait>(*this, std::move(request), std::move(done))->try_now();
}

void Waiting::on_refund(const std::string& key) { room_.nudge(line_of(key)); }

}  // namespace sluice::detail
