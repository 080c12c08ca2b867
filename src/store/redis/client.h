#pragma once

#include <array>
#include <atomic>
#include <future>
#include <mutex>
#include <vector>

#include "store/recovery.h"
#include "store/redis/topology/topology.h"

namespace sluice::detail {

/// Everything that runs on a Redis store's thread. The public methods are for any thread.
class Client {
 public:
  explicit Client(RedisSettings settings);

  /// Runs until `stop` has been called and every call has its answer.
  void run();
  void stop();
  /// What the first attempt to connect met. Call it once.
  std::future<std::optional<Trouble>> first_attempt() { return first_attempt_.get_future(); }

  /// The deadline is on the steady clock.
  void submit(OperationPtr operation, Micros deadline, Completion done);

  [[nodiscard]] const RedisSettings& settings() const { return settings_; }
  [[nodiscard]] Micros timeout() const { return site_.timeout(); }
  [[nodiscard]] bool is_cluster() const { return settings_.mode == RedisSettings::Mode::cluster; }
  [[nodiscard]] int slot_of(std::string_view key) const;
  [[nodiscard]] bool ready() const { return ready_; }
  [[nodiscard]] std::int64_t instances() const { return instances_; }
  [[nodiscard]] std::uint64_t recoveries() const { return recoveries_; }

 private:
  [[nodiscard]] CallPtr make_call(OperationPtr operation, Micros deadline, Completion done) const;
  void take_inbox();
  /// For the client's own calls, whose results need no follow-up.
  void start_own(OperationPtr operation, Completion done);
  void on_answer(const Call& call, Result& result);
  void on_health_change();
  void log_failure(const std::string& error);
  void attend(Micros lifetime, std::function<void()> then = nullptr);
  void keep_attending();
  void finish_when_idle(Micros at_the_latest);

  RedisSettings settings_;
  EventLoop loop_;
  PendingCalls calls_;
  Site site_;
  Recovery recovery_;
  Alarm next_recovery_;
  Alarm next_attendance_;
  Alarm next_idle_check_;
  std::unique_ptr<Topology> topology_;
  std::promise<std::optional<Trouble>> first_attempt_;
  std::string instance_name_;
  std::array<std::int64_t, 3> recent_instances_{};
  Micros quiet_until_ = 0;

  std::mutex inbox_mutex_;
  std::vector<CallPtr> inbox_;
  std::vector<CallPtr> taken_;
  std::atomic<std::size_t> pending_ = 0;
  std::atomic<bool> ready_ = false;
  std::atomic<std::int64_t> instances_ = 1;
  std::atomic<std::uint64_t> recoveries_ = 0;
};

}  // namespace sluice::detail
