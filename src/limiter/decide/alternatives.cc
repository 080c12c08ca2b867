#include "limiter/decide/alternatives.h"

#include <mutex>

namespace sluice::detail {
namespace {

/// How long a denied request is likely to stay so.
Micros likely_wait(const Verdict& denial) {
  constexpr Micros kForEver = INT64_MAX;
  if (denial.reason != Reason::over_limit) return kForEver - 1;
  Micros longest = 0;
  for (std::size_t i = 0; i < denial.outcomes.size(); ++i) {
    const Check& check = (*denial.checks)[i];
    const Micros retry = denial.outcomes[i].retry_after;
    if (check.claim.shadow) continue;
    if (retry == Outcome::kNever) return kForEver;
    // A slot is usually freed long before its lease ends.
    longest = std::max(longest, check.is_lease() ? std::min(retry, kSecond) : retry);
  }
  return longest;
}

class Choice : public std::enable_shared_from_this<Choice> {
 public:
  Choice(const Context& context, Stage& stage, Request request, std::vector<Checks> alternatives,
         ChoiceDone done)
      : context_(context),
        stage_(stage),
        request_(std::move(request)),
        alternatives_(std::move(alternatives)),
        done_(std::move(done)) {}

  void try_in_order(std::size_t place) {
    stage_.decide(request_for(place, 0), [self = shared_from_this(), place](Verdict&& verdict) {
      self->after_try(place, std::move(verdict));
    });
  }

 private:
  [[nodiscard]] Request request_for(std::size_t place, Micros max_wait) const {
    Request request = request_;
    request.checks = alternatives_[place];
    request.deadline = context_.store->next_deadline();
    request.max_wait = max_wait;
    request.stop = stop_.get_token();
    request.revocable = true;
    // An alternative that is passed over must count no attempt.
    request.put_off_attempts();
    for (Check& check : request.checks) {
      if (check.label.count == Count::attempts) check.label.count = Count::admitted;
    }
    return request;
  }

  void after_try(std::size_t place, Verdict&& verdict) {
    if (verdict.admitted()) {
      done_(place, std::move(verdict));
      return;
    }
    keep_if_soonest(place, std::move(verdict));
    const bool wanted = !stop_.stop_requested();
    if (wanted && place + 1 < alternatives_.size()) {
      try_in_order(place + 1);
    } else if (wanted && request_.max_wait > 0) {
      wait_for_all();
    } else {
      deny();
    }
  }

  void wait_for_all() {
    first_answered_ = context_.clock.now();
    has_denial_ = false;
    unanswered_ = alternatives_.size();
    for (std::size_t place = 0; place < alternatives_.size() && !has_winner(); ++place) {
      stage_.decide(request_for(place, request_.max_wait),
                    [self = shared_from_this(), place](Verdict&& verdict) {
                      self->after_wait(place, std::move(verdict));
                    });
    }
  }

  void after_wait(std::size_t place, Verdict&& verdict) {
    verdict.first_answered = first_answered_;
    std::unique_lock lock(mutex_);
    if (!verdict.admitted()) {
      keep_if_soonest(place, std::move(verdict));
      const bool all_denied = --unanswered_ == 0;
      lock.unlock();
      if (all_denied) deny();
      return;
    }
    const bool wins = !std::exchange(has_winner_, true);
    lock.unlock();
    if (wins) {
      stop_.request_stop();
      done_(place, std::move(verdict));
    } else {
      give_back(verdict);
    }
  }

  void give_back(Verdict& admission) {
    std::ignore = admission.ticket.detach();
    admission.take_back([](const Check& /*check*/) { return true; });
    for (const Check& check : *admission.checks) stage_.on_refund(check.key);
  }

  [[nodiscard]] bool has_winner() {
    const std::scoped_lock lock(mutex_);
    return has_winner_;
  }

  void keep_if_soonest(std::size_t place, Verdict&& denial) {
    if (std::exchange(has_denial_, true) &&
        std::pair(likely_wait(denial), place) > std::pair(likely_wait(denial_), denied_place_))
      return;
    denial_ = std::move(denial);
    denied_place_ = place;
  }

  void deny() {
    denial_.checks = std::make_shared<const Checks>(alternatives_[denied_place_]);
    done_(denied_place_, std::move(denial_));
  }

  const Context& context_;
  const KeepAlive alive_ = context_.keep_alive();
  Stage& stage_;
  const Request request_;
  const std::vector<Checks> alternatives_;
  ChoiceDone done_;
  /// Stopped when the caller leaves, or an alternative wins.
  std::stop_source stop_;
  std::stop_callback<std::function<void()>> on_leaving_{
      request_.stop, [stop = stop_] { std::stop_source(stop).request_stop(); }};
  std::optional<Micros> first_answered_;

  /// Needed only while several alternatives wait at once.
  std::mutex mutex_;
  std::size_t unanswered_ = 0;
  bool has_winner_ = false;
  bool has_denial_ = false;
  Verdict denial_;
  std::size_t denied_place_ = 0;
};

}  // namespace

void admit_first(const Context& context, Stage& stage, Request request,
                 std::vector<Checks> alternatives, ChoiceDone done) {
  std::make_shared<Choice>(context, stage, std::move(request), std::move(alternatives),
                           std::move(done))
      ->try_in_order(0);
}

}  // namespace sluice::detail
