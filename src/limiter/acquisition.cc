#include "limiter/acquisition.h"

#include "limiter/decisions.h"
#include "limiter/observer.h"
#include "limiter/shards.h"
#include "limiter/ticket_keeper.h"
#include "store/receipt.h"
#include "support/access.h"

namespace sluice::detail {
namespace {

constexpr Micros kMostJitter = 25 * kMillisecond;
// A slot usually comes back long before its lease ends, and maybe through another instance.
constexpr Micros kShortestPoll = 5 * kMillisecond;
constexpr Micros kLongestPoll = 200 * kMillisecond;

bool takes_turn(const Check& check) {
  return check.claim.quota.algorithm == Algorithm::leaky_bucket && !check.claim.shadow &&
         check.claim.cost > 0;
}

class Acquisition final : public WaitingRoom::Waiter,
                          public std::enable_shared_from_this<Acquisition> {
 public:
  Acquisition(CorePtr core, Limiter::DecisionCallback done)
      : core_(std::move(core)), done_(std::move(done)) {}

  void start(Matched request, const AcquireOptions& options, std::optional<Result> first) {
    auto operation = std::make_shared<Operation>(std::move(request.operation));
    const auto& given = Access::data(options);
    hold_ = given.hold && operation->verb == Verb::acquire;
    stop_ = given.stop_token;
    ticketless_ = request.ticketless;
    request_digest_ = std::move(request.request_digest);
    began_ = now();
    if (first) {
      operation_ = std::move(operation);
      resume_transaction(core_, operation_, std::move(*first), verdict_handler());
      return;
    }
    if (given.max_wait.count() > 0) {
      deadline_ = began_ + to_micros(given.max_wait);
      original_ = std::make_shared<Operation>(*operation);
    }
    try_now(std::move(operation));
  }

  void wake(Reason reason) override {
    if (reason != Reason::ok) {
      abandon(reason);
    } else if (decision_.allowed()) {
      finish();
    } else {
      try_now(std::make_shared<Operation>(*original_));
    }
  }

 private:
  [[nodiscard]] Micros now() const { return core_->scheduler().now(); }

  VerdictDone verdict_handler() {
    return [self = shared_from_this()](Verdict&& verdict) { self->on_verdict(verdict); };
  }

  void try_now(std::shared_ptr<Operation> operation) {
    Checks& checks = operation->checks;
    if (checks.empty()) {
      operation_ = std::move(operation);
      decision_ = decision_from(checks, {}, true);
      Access::data(decision_).degraded = without_shadows_;
      finish();
      return;
    }
    if (original_) fit_to_patience(checks);
    shards_ =
        std::ranges::any_of(checks, is_sharded) ? std::make_unique<ShardSearch>(checks) : nullptr;
    if (shards_) operation->deadline = deadline_of(*operation, *core_->store);
    send(std::move(operation));
  }

  void send(std::shared_ptr<Operation> operation) {
    Checks& checks = operation->checks;
    if (shards_) shards_->aim(checks);
    const bool acquiring = operation->verb == Verb::acquire;
    const bool ticketed = acquiring && !ticketless_ && needs_ticket(checks);
    if (ticketed || !operation->id.key.empty()) receipt_ = write_receipt(checks);
    if (ticketed) {
      operation->ticket = ticket_record(*core_, receipt_, checks);
      asked_ = now();
    }
    if (!operation->id.key.empty()) {
      operation->admission = std::make_shared<Admission>(
          Admission{.request_digest = request_digest_, .receipt = receipt_, .ticketed = ticketed});
    }
    operation_ = std::move(operation);
    const auto is_local = [](const Check& check) { return check.label.shortcuts.local(); };
    if (acquiring && std::ranges::any_of(checks, is_local)) {
      core_->tier.transact(core_, operation_, verdict_handler());
    } else {
      transact(core_, operation_, verdict_handler());
    }
  }

  void fit_to_patience(Checks& checks) const {
    for (Check& check : checks) {
      if (takes_turn(check)) check.claim.quota.limit_wait(std::max<Micros>(0, deadline_ - now()));
      // One request is one attempt, however often it asks.
      if (!last_try_) check.claim.counts_attempts = false;
    }
  }

  [[nodiscard]] const Checks& whole_checks() const {
    return shards_ ? shards_->whole() : operation_->checks;
  }

  void on_verdict(Verdict& verdict) {
    Result& result = verdict.result;
    if (!latency_) latency_ = now() - began_;
    if (result.status == Status::repeated) {
      on_repeat(*result.earlier, std::max<Micros>(0, result.now - result.earlier->time),
                verdict.degraded);
      return;
    }
    if (result.status == Status::refused && try_without_shadows()) return;
    if (shards_ && try_other_shards(verdict)) return;
    const Checks& checks = operation_->checks;
    decision_ = decision_from(whole_checks(), verdict);
    if (without_shadows_) Access::data(decision_).degraded = true;
    if (!decision_.allowed()) {
      on_denial(result.outcomes);
      return;
    }
    if (!operation_->ticket.key.empty()) {
      decision_.ticket() = TicketKeeper::issue(*core_, receipt_, checks, asked_);
    }
    admitted_parts_ = std::move(verdict.parts);
    on_admission(checks, result.outcomes);
  }

  /// Returns whether the request was sent again. If not, the verdict is that of the whole limits.
  bool try_other_shards(Verdict& verdict) {
    Result& result = verdict.result;
    bool again = false;
    if (shards_->is_lost(verdict)) {
      give_back(core_, verdict.parts);
      const bool in_time = now() < operation_->deadline;
      again = in_time && shards_->skip_lost(verdict);
      if (!again && shards_->fall_back_on_denial(result)) return false;
    } else if (result.status == Status::ok && !result.admitted) {
      again = shards_->move_on(result.outcomes);
    }
    if (again) {
      send(std::make_shared<Operation>(*operation_));
    } else if (result.status == Status::ok) {
      shards_->report(result.outcomes);
    }
    return again;
  }

  // A shadow rule never denies, not even by having a key that cannot be used.
  bool try_without_shadows() {
    auto operation =
        std::make_shared<Operation>(Operation{.verb = operation_->verb, .id = operation_->id});
    for (const Check& check : whole_checks()) {
      if (!check.claim.shadow) operation->checks.push_back(check);
    }
    if (operation->checks.size() == operation_->checks.size()) return false;
    without_shadows_ = true;
    try_now(std::move(operation));
    return true;
  }

  void on_repeat(const Admission& earlier, Micros age, bool degraded) {
    if (earlier.request_digest != request_digest_) {
      decision_ = rejection(
          Reason::id_conflict,
          {.field = "id", .message = "id was already used with other attributes or another cost"});
      finish();
      return;
    }
    const Checks checks = read_receipt(earlier.receipt).value_or(Checks());
    decision_ = decision_from(checks, earlier.outcomes, true);
    auto& data = Access::data(decision_);
    // A request that was sent again after a lost reply finds its own record.
    data.repeated = earlier.receipt != receipt_;
    data.degraded = degraded;
    data.wait -= std::min(data.wait, std::chrono::microseconds(age));
    if (earlier.ticketed) {
      data.ticket = TicketKeeper::reissue(*core_, earlier.receipt, checks, age);
    }
    on_admission(checks, earlier.outcomes);
  }

  void on_admission(const Checks& checks, const Outcomes& outcomes) {
    if (has_waited_) core_->room.leave_line(*this, true);
    const Check* queue = nullptr;
    Micros longest = -1;
    for (std::size_t i = 0; hold_ && i < checks.size(); ++i) {
      if (!takes_turn(checks[i]) || outcomes[i].wait <= longest) continue;
      queue = &checks[i];
      longest = outcomes[i].wait;
    }
    const Micros wait = decision_.wait().count();
    if (queue != nullptr && (wait > 0 || core_->room.has_turns(queue->key))) {
      watch_for_stop();
      const Reason refusal = core_->room.wait_for_turn(shared_from_this(), queue->key, now() + wait,
                                                       core_->store->timeout(), stop_);
      if (refusal != Reason::ok) abandon(refusal);
    } else if (has_waited_ && stop_.stop_requested()) {
      abandon(Reason::cancelled);
    } else {
      finish();
    }
  }

  void on_denial(const Outcomes& outcomes) {
    if (!original_ || last_try_ || decision_.reason() == Reason::store_unavailable) {
      finish();
      return;
    }
    const Reason refusal =
        decision_.reason() == Reason::over_limit ? wait_out(outcomes) : Reason::exceeds_capacity;
    if (refusal == Reason::ok) return;
    const auto counts_attempts = [](const Check& check) { return check.claim.counts_attempts; };
    if (refusal == Reason::cancelled || refusal == Reason::shutting_down) {
      abandon(refusal);
    } else if (std::ranges::any_of(original_->checks, counts_attempts)) {
      last_try_ = true;
      try_now(std::make_shared<Operation>(*original_));
    } else {
      finish();
    }
  }

  /// Joins the line for the rule that will hold the request longest. Returns ok if it did.
  Reason wait_out(const Outcomes& outcomes) {
    const Micros time = now();
    const Micros patience = deadline_ - time;
    const Check* slowest = nullptr;
    Micros pause = 0;
    for (std::size_t i = 0; i < outcomes.size(); ++i) {
      const Check& check = operation_->checks[i];
      if (check.claim.shadow) continue;
      Micros retry = outcomes[i].retry_after;
      if (check.is_lease()) {
        retry = std::min(retry, std::clamp((time - began_) / 8, kShortestPoll, kLongestPoll));
      } else if (std::max(retry, outcomes[i].wait) > patience) {
        return Reason::over_limit;
      }
      if (retry <= pause) continue;
      pause = retry;
      slowest = &check;
    }
    if (slowest == nullptr || patience <= 0) return Reason::over_limit;
    pause += jitter(std::min(kMostJitter, pause / 16));
    has_waited_ = true;
    watch_for_stop();
    return core_->room.wait_in_line(shared_from_this(), slowest->key,
                                    std::min(time + pause, deadline_), deadline_, stop_);
  }

  void watch_for_stop() {
    if (on_stop_ || !stop_.stop_possible()) return;
    on_stop_ = std::make_unique<std::stop_callback<std::function<void()>>>(
        stop_, [weak = weak_from_this()] {
          if (const auto self = weak.lock()) self->core_->room.cancel(self);
        });
  }

  void abandon(Reason reason) {
    // With an id the charge stays: the caller's retry will be told that it has this turn.
    if (operation_->id.key.empty()) give_back(core_, admitted_parts_);
    std::ignore = decision_.ticket().detach();
    overrule(decision_, reason);
    finish();
  }

  void finish() {
    if (has_waited_) core_->room.leave_line(*this, false);
    if (core_->settings.observer && operation_->verb == Verb::acquire) {
      core_->settings.observer->on_decision(whole_checks(), decision_, latency_.value_or(0));
    }
    done_(std::move(decision_));
  }

  CorePtr core_;
  Limiter::DecisionCallback done_;
  /// The present try, and what came of it.
  OperationPtr operation_;
  std::string receipt_;
  Micros asked_ = 0;
  Decision decision_;
  Parts admitted_parts_;
  std::unique_ptr<ShardSearch> shards_;
  std::optional<Micros> latency_;

  std::string request_digest_;
  /// Set if denials are to be waited out, until `deadline_`.
  OperationPtr original_;
  Micros began_ = 0;
  Micros deadline_ = 0;
  bool hold_ = true;
  bool ticketless_ = false;
  bool has_waited_ = false;
  bool last_try_ = false;
  bool without_shadows_ = false;
  std::stop_token stop_;
  std::unique_ptr<std::stop_callback<std::function<void()>>> on_stop_;
};

}  // namespace

void start_acquisition(const CorePtr& core, Matched request, const AcquireOptions& options,
                       Limiter::DecisionCallback done, std::optional<Result> first) {
  std::make_shared<Acquisition>(core, std::move(done))
      ->start(std::move(request), options, std::move(first));
}

}  // namespace sluice::detail
