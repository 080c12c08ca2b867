#include "store/redis/client.h"

#include <fmt/format.h>

#include <set>

#include "support/crypto.h"

namespace sluice::detail {
namespace {

constexpr std::string_view kInstancesKey = "{all}instances";
constexpr Micros kAttendanceInterval = kSecond;
constexpr Micros kAttendanceLifetime = 5 * kSecond;
constexpr Micros kLongestCatchUp = 5 * kSecond;
constexpr Micros kQuietTime = 10 * kSecond;
/// Taking the loop back from a borrower costs more than a hand-over, so it is lent only after this
/// many lone calls, and for this long after the last.
constexpr int kLoneCallsBeforeLending = 4;
constexpr Micros kLendingTime = 200 * kMillisecond;

}  // namespace

Client::Client(RedisSettings settings)
    : settings_(std::move(settings)),
      calls_(loop_,
             {.on_answer = [this](const Call& call, Result& result) { on_answer(call, result); },
              .on_late_result =
                  [this](const Call& call, const Result& result) {
                    upkeep_.on_late_result(*call.operation, result);
                  },
              .is_answering =
                  [this](const Call& call) { return topology_->is_answering(call.slot); }}),
      site_{.loop = loop_,
            .settings = settings_,
            .calls = calls_,
            .scripts = scripts_,
            .slots = slots_,
            .take_inbox =
                [this] {
                  if (Errand::current() == nullptr) take_inbox();
                },
            .clear_way_for =
                [this](const Call& call) { return upkeep_.clear_way_for(*call.operation); }},
      next_attendance_(loop_),
      next_idle_check_(loop_),
      instance_name_(to_base64url(random_bytes(9))) {}

void Client::run() {
  topology_ =
      (is_cluster() ? make_cluster : make_single_primary)(site_, [this] { on_health_change(); });
  loop_.run([this] { return may_rest(); });
  topology_.reset();
}

void Client::stop() {
  loop_.post([this] {
    next_attendance_ = Alarm(loop_);
    lone_calls_ = 0;
    if (ready_) attend(0);
    const Micros now = steady_micros();
    finish_when_idle(now + (2 * timeout()), now + kLongestCatchUp);
  });
}

void Client::finish_when_idle(Micros at_the_latest, Micros catch_up_until) {
  const Micros now = steady_micros();
  // A backlog is sent for as long as Redis keeps taking it.
  if (now < catch_up_until && upkeep_.catch_up()) at_the_latest = now + (2 * timeout());
  if (!calls_.empty() && now < at_the_latest) {
    next_idle_check_.after(kMillisecond / 4,
                           [=, this] { finish_when_idle(at_the_latest, catch_up_until); });
    return;
  }
  upkeep_.report_leftovers();
  loop_.stop();
}

void Client::expect_large_counters(const std::string& rule) {
  loop_.post([this, rule] {
    site_.rule_with_large_counters = rule;
    topology_->check_settings();
  });
}

CallPtr Client::make_call(OperationPtr operation, Micros deadline, Completion done) const {
  auto call = std::make_shared<Call>();
  call->deadline = deadline;
  call->slot = slots_.of(first_key(*operation));
  call->operation = std::move(operation);
  call->done = std::move(done);
  return call;
}

void Client::submit(OperationPtr operation, Micros deadline, Completion done) {
  CallPtr call = make_call(std::move(operation), deadline, std::move(done));
  if (!bound_.enter(*call)) {
    call->done({.status = Status::overloaded, .error = "too many calls are waiting for Redis"});
    return;
  }
  if (Signal::offer(*this)) {
    inbox_.push_quietly(std::move(call));
  } else if (inbox_.push(std::move(call))) {
    // Its callback must not run on a borrower's thread, where a user's lock may be held.
    loop_.post_to_own_thread([this] { take_inbox(); });
  }
}

void Client::carry_out(absl::FunctionRef<bool()> is_awaited) noexcept {
  const auto take_own_calls = [this] {
    inbox_.take_unannounced(taken_);
    route_taken(true);
  };
  const auto has_work = [this] { return !calls_.empty() || inbox_.is_announced(); };
  if (is_awaited() && loop_.borrow(take_own_calls, is_awaited, has_work)) return;
  if (inbox_.announce()) loop_.post([this] { take_inbox(); });
}

void Client::pass_on(absl::AnyInvocable<void()> action) {
  loop_.post_to_own_thread(
      [shared = std::make_shared<decltype(action)>(std::move(action))] { (*shared)(); });
}

bool Client::may_rest() const {
  return lone_calls_ >= kLoneCallsBeforeLending && calls_.empty() && ready_ &&
         steady_micros() < last_lone_call_ + kLendingTime;
}

void Client::take_inbox() { route_taken(inbox_.take(taken_)); }

void Client::route_taken(bool from_blocked_caller) {
  if (taken_.empty()) return;
  const Micros now = steady_micros();
  const bool is_lone = from_blocked_caller && calls_.empty();
  lone_calls_ = is_lone ? std::min(lone_calls_ + 1, kLoneCallsBeforeLending) : 0;
  last_lone_call_ = now;
  for (const CallPtr& call : taken_) {
    calls_.track(call);
    if (call->deadline > now) {
      topology_->route(call);
    } else {
      calls_.give_up(call);
    }
  }
  taken_.clear();
}

void Client::send(OperationPtr operation, Micros deadline, Completion done) {
  start_own(make_call(std::move(operation), deadline, std::move(done)));
}

void Client::send_at_once(OperationPtr operation, Micros deadline, Completion done) {
  const CallPtr call = make_call(std::move(operation), deadline, std::move(done));
  call->urgent = true;
  start_own(call);
}

void Client::start_own(const CallPtr& call) {
  call->own = true;
  calls_.track(call);
  topology_->route(call);
}

void Client::on_answer(const Call& call, Result& result) {
  if (!result.error.empty() && topology_->serves(call.slot)) log_failure(result.error);
  result.in_doubt = result.is_unanswered() && call.in_doubt;
  if (call.own) {
    if (result.now != 0 && call.answered_at != 0) clock_offset_ = result.now - call.answered_at;
    return;
  }
  bound_.leave(call);
  if (auto* found = result.answer<SomeKeys>(); found != nullptr && !found->next)
    continue_scan(call.slot, *found);
  const Operation& operation = *call.operation;
  // Most likely it was this call's own first sending that settled the ticket.
  if (std::holds_alternative<Settle>(operation) && call.resent &&
      result.status == Status::already_settled)
    result.status = Status::ok;
  upkeep_.on_answer(call.operation, call.deadline, call.answered_at != 0 ? call.answered_at : now(),
                    result);
  // Redis still has the counters, so a local share on top of them would break the limit.
  if (std::holds_alternative<Acquire>(operation) && result.is_unanswered() && call.slot_is_moving &&
      topology_->serves(call.slot)) {
    result = {.status = Status::refused, .error = "its Cluster slot is being moved"};
  }
}

Micros Client::store_time() const {
  // A test that gives the scripts its own clock gives the callers the same one.
  return settings_.clock_script.empty() ? steady_micros() + clock_offset_
                                        : settings_.scheduler->unix_time();
}

// Servers are taken in the order of their lowest slots.
void Client::continue_scan(int slot, SomeKeys& found) const {
  std::set<const Node*> scanned;
  int next = 0;
  for (; next < kClusterSlots; ++next) {
    if (scanned.insert(topology_->node_of(next)).second && next > slot) break;
  }
  for (const std::string& key : probe_keys([next](int one) { return one == next; }))
    found.next = {.server = key.substr(0, key.find('}') + 1)};
}

// For failures that open no breaker, which would otherwise go unseen.
void Client::log_failure(const std::string& error) {
  const Micros now = steady_micros();
  if (now < quiet_until_) return;
  quiet_until_ = now + kQuietTime;
  settings_.log(LogLevel::warning, fmt::format("a call failed: {}", error));
}

void Client::on_health_change() {
  const Topology::Health health = topology_->health();
  const bool ready = health.tried && !health.trouble;
  if (health.trouble) trouble_.replace(health.trouble->message);
  if (ready && !ready_.exchange(true)) ++recoveries_;
  ready_ = ready;
  if (!site_.starting) upkeep_.catch_up();
  if (!site_.starting && ready) upkeep_.follower().hurry();
  if (!health.tried || !site_.starting) return;
  site_.starting = false;
  // Counting the instances first means that an outage right after the start finds the right share.
  loop_.post([this, trouble = health.trouble] {
    attend(kAttendanceLifetime, [this, trouble] { first_attempt_.set_value(trouble); });
    keep_attending();
    upkeep_.follower().refresh([this] { first_amendments_.set_value(); });
  });
}

void Client::keep_attending() {
  next_attendance_.after(kAttendanceInterval, [this] {
    attend(kAttendanceLifetime);
    keep_attending();
  });
}

void Client::attend(Micros lifetime, std::function<void()> then) {
  OperationPtr operation =
      make_operation(Attend{.list = {.key = std::string(kInstancesKey), .lifetime = lifetime},
                            .instance = instance_name_});
  send(std::move(operation), steady_micros() + timeout(),
       [this, then = std::move(then)](Result&& result) {
         if (result.status == Status::ok) {
           // The largest recent count, since a Redis that restarted has yet to hear from the
           // others.
           std::shift_right(recent_instances_.begin(), recent_instances_.end(), 1);
           recent_instances_.front() = result.instances;
           instances_ = std::max<std::int64_t>(1, std::ranges::max(recent_instances_));
         }
         if (then) then();
       });
}

}  // namespace sluice::detail
