#include "limiter/waiting/waiting.h"

#include "rules/keys.h"
#include "rules/resolve.h"
#include "store/upkeep/upkeep.h"

namespace sluice::detail {
namespace {

constexpr Micros kMostJitter = 25 * kMillisecond;
// A lease is usually freed long before it runs out. Waiters are told of that, unless it happens
// through another Limiter on a memory store or an instance of release 0.1, so they also ask now and
// then.
constexpr Micros kShortestPoll = 5 * kMillisecond;
constexpr Micros kLongestPoll = 200 * kMillisecond;
/// Between the polls of all the lines together, on a remote store.
constexpr Micros kBetweenPolls = 40 * kMillisecond;
constexpr Micros kBetweenPollsWithoutNews = kMillisecond;
/// A fair counter forgets a member that has not asked for a slot for somewhat longer than this.
constexpr Micros kLongestFairPoll = 500 * kMillisecond;
/// Between the tries of all the members together that a fair bucket has no room to remember.
constexpr Micros kBetweenLongShots = kMillisecond / 4;
constexpr Micros kBetweenWakesAfterGap = kMillisecond / 4;

bool delays_start(const Check& check) { return check.takes_turn() && !check.claim.shadow; }

/// All the shards of a counter have one line.
std::string line_of(const std::string& key) { return std::string(counter_name(key)); }

std::string line_of(const Check& check) {
  const SharingPtr& sharing = check.claim.sharing;
  return sharing && sharing->fair ? line_of(check.key) + ' ' + sharing->fair->name
                                  : line_of(check.key);
}

bool is_fair_and_enforced(const Check& check) {
  return check.claim.is_fair() && !check.claim.shadow;
}

bool may_be_held(const Request& request) {
  return request.max_wait > 0 ||
         (request.hold && std::ranges::any_of(request.checks, delays_start));
}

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
      drop_ended_credit(stage_.context_.amendments, check);
      if (request.max_wait > 0 && delays_start(check))
        check.claim.quota.limit_wait(std::max<Micros>(0, patience()));
    }
    stage_.yield_to_own_member(request.checks, this);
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
    // Its id was cancelled, so any room that it was woken for is still there for the next in line.
    if (request_.has_waited && verdict_.reason == Reason::cancelled) room_.leave_line(*this, true);
    Reason refusal = Reason::over_limit;
    if (request_.max_wait > 0 && verdict_.reason == Reason::over_limit)
      refusal = join_slowest_line();
    if (request_.max_wait > 0 && verdict_.reason == Reason::overloaded) refusal = back_off();
    if (refusal == Reason::cancelled || refusal == Reason::shutting_down) {
      give_up(refusal);
    } else if (refusal != Reason::ok) {
      finish();
    }
  }

  /// Joins the line of the rule that will hold the request longest. Returns ok if it did.
  Reason join_slowest_line() {
    const Micros time = now();
    const Micros left = last_try_at() - time;
    const Check* slowest = nullptr;
    Micros pause = 0;
    for (std::size_t i = 0; i < verdict_.outcomes.size(); ++i) {
      const Check& check = (*verdict_.checks)[i];
      const Outcome& outcome = verdict_.outcomes[i];
      if (check.claim.shadow) continue;
      if (outcome.retry_after == Outcome::kNever ||
          (!check.is_lease() && std::max(outcome.retry_after, outcome.wait) > left))
        return Reason::over_limit;
      const Micros retry = stage_.pause_after(check, outcome, time - request_.began);
      if (retry <= pause) continue;
      pause = retry;
      slowest = &check;
      members_ahead_ = outcome.standing.place;
    }
    if (slowest == nullptr) return Reason::over_limit;
    if (slowest->needs_ticket()) stage_.listen_for_news();
    line_ = line_of(*slowest);
    return join_line(pause + jitter(std::min(kMostJitter, pause / 16)));
  }

  /// For a request that the store was too busy for. It keeps its line, if it has one.
  Reason back_off() {
    if (line_.empty()) line_ = line_of(request_.checks.front());
    return join_line(stage_.context_.timeout + jitter(4 * stage_.context_.timeout));
  }

  Reason join_line(Micros pause) {
    const Micros time = now();
    if (time >= last_try_at()) return Reason::over_limit;
    request_.has_waited = true;
    watch_for_stop();
    return room_.wait_in_line(shared_from_this(), line_, std::min(time + pause, last_try_at()),
                              last_try_at(), request_.stop);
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
    verdict_.degraded = verdict_.degraded && verdict_.reason != Reason::overloaded;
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
  std::string line_;
  std::optional<Micros> first_answered_;
  std::optional<std::stop_callback<std::function<void()>>> on_stop_;
};

Waiting::Waiting(const Context& context, Stage& next,
                 std::function<void(const std::string&)> on_freed_elsewhere)
    : Stage(&next),
      context_(context),
      listener_{.is_waiting = [this] { return room_.lines() > 0; },
                .on_freed = std::move(on_freed_elsewhere),
                .on_gap = [this] { room_.nudge_all(kBetweenWakesAfterGap); }} {}

void Waiting::yield_to_own_member(Checks& checks, const WaitingRoom::Waiter* waiter) {
  for (Check& check : checks) {
    if (is_fair_and_enforced(check) && room_.has_sleeper_before(line_of(check), waiter))
      check.claim.change(&Sharing::fair, [](Membership& member) { member.yields = true; });
  }
}

Micros Waiting::pause_after(const Check& check, const Outcome& outcome, Micros waited) {
  const Micros retry = outcome.retry_after;
  if (check.is_lease()) {
    return std::min(
        {retry, poll_interval(waited), check.claim.is_fair() ? kLongestFairPoll : retry});
  }
  if (retry == 0 || outcome.standing.place < Standing::kRemembered) return retry;
  return std::max(retry, static_cast<Micros>(room_.lines()) * kBetweenLongShots);
}

Micros Waiting::poll_interval(Micros waited) {
  const Micros alone = std::clamp(waited / 8, kShortestPoll, kLongestPoll);
  Upkeep* upkeep = context_.store->upkeep();
  if (upkeep == nullptr) return alone;
  const Micros between = upkeep->news().is_working() ? kBetweenPolls : kBetweenPollsWithoutNews;
  return std::max(alone, static_cast<Micros>(room_.lines()) * between);
}

void Waiting::listen_for_news() {
  if (Upkeep* upkeep = context_.store->upkeep())
    upkeep->news().listen(std::shared_ptr<News::Listener>(context_.keep_alive(), &listener_));
}

bool Waiting::is_needed_for(const Request& request) const {
  return may_be_held(request) || std::ranges::any_of(request.checks, is_fair_and_enforced);
}

void Waiting::handle(Request&& request, VerdictDone&& done) {
  if (!may_be_held(request)) {
    yield_to_own_member(request.checks, nullptr);
    next().decide(std::move(request), std::move(done));
    return;
  }
  std::make_shared<Wait>(*this, std::move(request), std::move(done))->try_now();
}

void Waiting::on_refund(const std::string& key) { room_.nudge(line_of(key)); }

}  // namespace sluice::detail
