#pragma once

#include <array>
#include <atomic>
#include <future>
#include <vector>

#include "store/redis/call_bound.h"
#include "store/redis/inbox.h"
#include "store/redis/topology/topology.h"
#include "store/upkeep/upkeep.h"
#include "support/blocking.h"
#include "support/replaceable.h"

namespace sluice::detail {

/// Everything that runs on a Redis store's thread. The public methods are for any thread.
class Client final : private Channel, private Errand {
 public:
  explicit Client(RedisSettings settings);

  /// Runs until `stop` has been called and every call has its answer.
  void run();
  void stop();
  /// What the first attempt to connect met. Call it once.
  std::future<std::optional<Trouble>> first_attempt() { return first_attempt_.get_future(); }

  /// Ready when the first try to read the overrides and bans has ended. Call it once.
  std::future<void> first_amendments() { return first_amendments_.get_future(); }

  /// The deadline is on the steady clock.
  void submit(OperationPtr operation, Micros deadline, Completion done);

  [[nodiscard]] const RedisSettings& settings() const { return settings_; }
  [[nodiscard]] Micros timeout() const override { return site_.timeout(); }
  [[nodiscard]] const Slots& slots() const { return slots_; }
  [[nodiscard]] bool ready() const { return ready_; }
  [[nodiscard]] std::string trouble() const { return trouble_.get(); }
  /// 0 until Redis has told it.
  [[nodiscard]] std::int64_t instances() const { return instances_; }
  [[nodiscard]] std::uint64_t recoveries() const { return recoveries_; }
  [[nodiscard]] Upkeep& upkeep() { return upkeep_; }
  void expect_large_counters(const std::string& rule);
  void log(LogLevel level, std::string_view message) const override {
    settings_.log(level, message);
  }

 private:
  [[nodiscard]] Micros now() const override { return steady_micros(); }
  [[nodiscard]] Micros store_time() const override;
  void after(Micros delay, std::function<void()> action) override {
    loop_.post_after(delay, std::move(action));
  }
  [[nodiscard]] bool reachable(std::string_view key) const override {
    return topology_->is_keeping_up(slots_.of(key));
  }
  void send(OperationPtr operation, Micros deadline, Completion done) override;
  void send_at_once(OperationPtr operation, Micros deadline, Completion done) override;

  [[nodiscard]] bool is_cluster() const { return settings_.mode == RedisSettings::Mode::cluster; }
  [[nodiscard]] CallPtr make_call(OperationPtr operation, Micros deadline, Completion done) const;
  void carry_out(absl::FunctionRef<bool()> is_awaited) noexcept override;
  void interrupt() override { loop_.interrupt(); }
  void pass_on(absl::AnyInvocable<void()> action) override;
  [[nodiscard]] bool may_rest() const;
  void take_inbox();
  void route_taken(bool from_blocked_caller);
  /// For the client's own calls, whose results need no follow-up.
  void start_own(const CallPtr& call);
  void on_answer(const Call& call, Result& result);
  void on_health_change();
  /// Lets a scan that has finished one server go on at the next.
  void continue_scan(int slot, SomeKeys& found) const;
  void log_failure(const std::string& error);
  void attend(Micros lifetime, std::function<void()> then = nullptr);
  void keep_attending();
  void finish_when_idle(Micros at_the_latest, Micros catch_up_until);

  RedisSettings settings_;
  EventLoop loop_;
  PendingCalls calls_;
  Scripts scripts_{settings_.clock_script};
  Slots slots_{is_cluster()};
  Site site_;
  Upkeep upkeep_{*this};
  Alarm next_attendance_;
  Alarm next_idle_check_;
  std::unique_ptr<Topology> topology_;
  std::promise<std::optional<Trouble>> first_attempt_;
  std::promise<void> first_amendments_;
  std::string instance_name_;
  std::array<std::int64_t, 3> recent_instances_{};
  Micros quiet_until_ = 0;

  /// How many times in a row a blocked caller has found nothing else going on, and when last.
  int lone_calls_ = 0;
  Micros last_lone_call_ = 0;

  Inbox inbox_;
  std::vector<CallPtr> taken_;
  CallBound bound_{settings_.max_pending};
  /// Redis's clock less the steady one. This machine's stands in until Redis has answered.
  std::atomic<Micros> clock_offset_ = settings_.scheduler->unix_time() - steady_micros();
  std::atomic<bool> ready_ = false;
  Replaceable<std::string> trouble_{"it has yet to be reached"};
  std::atomic<std::int64_t> instances_ = 0;
  std::atomic<std::uint64_t> recoveries_ = 0;
};

}  // namespace sluice::detail
