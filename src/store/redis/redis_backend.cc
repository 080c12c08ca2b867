#include "store/redis/redis_backend.h"

#include "sluice/error.h"
#include "store/redis/client.h"
#include "support/thread.h"

namespace sluice::detail {
namespace {

constexpr std::chrono::seconds kLongestStart{5};
constexpr std::chrono::seconds kLongestFirstRead{60};

class RedisBackend final : public Backend {
 public:
  RedisBackend(std::shared_ptr<Client> client, bool on_steady_clock)
      : client_(std::move(client)),
        on_steady_clock_(on_steady_clock),
        thread_("sluice-redis", ThreadRole::events, [client = client_] { client->run(); }) {}
  // NOLINTNEXTLINE(bugprone-exception-escape): only if memory has run out
  ~RedisBackend() override { client_->stop(); }

  void submit(OperationPtr operation, Micros deadline, Completion done) override {
    // The client keeps real time even where a test gives the callers another clock.
    if (!on_steady_clock_) deadline += steady_micros() - scheduler()->now();
    client_->submit(std::move(operation), deadline, std::move(done));
  }
  [[nodiscard]] const std::shared_ptr<Scheduler>& scheduler() const override {
    return client_->settings().scheduler;
  }
  [[nodiscard]] bool ready() const override {
    return client_->ready() && client_->upkeep().follower().has_read();
  }
  [[nodiscard]] std::string trouble() const override {
    if (!client_->ready()) return client_->trouble();
    return ready() ? "" : "its overrides and bans have yet to be read";
  }
  [[nodiscard]] Micros timeout() const override { return client_->timeout(); }
  [[nodiscard]] bool is_partitioned() const override { return client_->slots().in_force(); }
  [[nodiscard]] int partition(std::string_view key) const override {
    return client_->slots().of(key);
  }
  [[nodiscard]] std::int64_t instances() const override {
    return std::max<std::int64_t>(1, client_->instances());
  }
  [[nodiscard]] bool has_counted_instances() const override { return client_->instances() > 0; }
  [[nodiscard]] std::uint64_t recoveries() const override { return client_->recoveries(); }
  [[nodiscard]] const Amendments& amendments() const override {
    return client_->upkeep().follower().amendments();
  }
  [[nodiscard]] Upkeep* upkeep() const override { return &client_->upkeep(); }
  void expect_large_counters(const std::string& rule) override {
    client_->expect_large_counters(rule);
  }
  void log(LogLevel level, std::string_view message) const override {
    client_->log(level, message);
  }

 private:
  std::shared_ptr<Client> client_;
  bool on_steady_clock_;
  Thread thread_;
};

}  // namespace

std::shared_ptr<Backend> connect_to_redis(std::string_view url, RedisSettings settings) {
  if (!settings.log) settings.log = log_to_standard_error;
  const bool on_steady_clock = !settings.scheduler;
  if (on_steady_clock) settings.scheduler = make_steady_scheduler();
  auto client = std::make_shared<Client>(with_url(std::move(settings), url));
  auto first_attempt = client->first_attempt();
  auto first_amendments = client->first_amendments();
  auto backend = std::make_shared<RedisBackend>(std::move(client), on_steady_clock);
  if (first_attempt.wait_for(kLongestStart) == std::future_status::ready) {
    const std::optional<Trouble> trouble = first_attempt.get();
    if (trouble && trouble->kind == Trouble::Kind::misconfigured) {
      throw ConfigError("url", trouble->message);
    }
    // A ban must hold from the first decision. This ends at the first read that fails.
    first_amendments.wait_for(kLongestFirstRead);
  }
  return backend;
}

}  // namespace sluice::detail
