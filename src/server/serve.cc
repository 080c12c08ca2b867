#include "server/serve.h"

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <csignal>

#include "server/api.h"
#include "sluice/rules_file.h"

namespace sluice::server {
namespace {

using namespace std::chrono_literals;

constexpr auto kLongestDrain = 15s;

/// SIGTERM and SIGINT, kept pending until they are asked for.
class StopSignals {
 public:
  StopSignals() {
    sigemptyset(&signals_);
    sigaddset(&signals_, SIGTERM);
    sigaddset(&signals_, SIGINT);
    pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
  }

  [[nodiscard]] bool arrives_within(std::chrono::milliseconds span) const {
    const timespec timeout{.tv_sec = span / 1s, .tv_nsec = span % 1s / 1ns};
    return sigtimedwait(&signals_, nullptr, &timeout) > 0;
  }

 private:
  sigset_t signals_{};
};

void log_from_store(LogLevel level, std::string_view message) {
  if (level == LogLevel::info) spdlog::info("{}", message);
  if (level == LogLevel::warning) spdlog::warn("{}", message);
  if (level == LogLevel::error) spdlog::error("{}", message);
}

std::vector<Rule> read_rules(const std::string& file) {
  if (!file.empty()) return load_rules(file);
  spdlog::warn("no --rules were given, so every request is allowed");
  return {};
}

}  // namespace

void serve(ServeSettings settings) {
  const StopSignals stop;
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  spdlog::set_default_logger(spdlog::stderr_logger_mt("sluice"));
  spdlog::set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l %v", spdlog::pattern_time_type::utc);

  const std::vector<Rule> rules = read_rules(settings.rules_file);
  HttpServer http(settings.http);
  Guard guard(settings.guard, http.on_loopback());
  const bool in_memory = settings.redis_url.empty();
  const Store store = in_memory
                          ? Store::memory(settings.memory)
                          : Store::redis(settings.redis_url, settings.redis.log(log_from_store));
  const Limiter limiter(store, rules, settings.limiter);
  Api api(store, limiter, std::move(guard), settings.legacy_headers);
  http.start([&api](const ExchangePtr& exchange) { api.handle(exchange); });
  spdlog::info("listening on http://{} with {} rules; counters are in {}", http.address(),
               rules.size(), in_memory ? "this process" : "Redis");

  while (!stop.arrives_within(1h)) {
  }
  spdlog::info("draining; signal again to stop at once");
  api.announce_shutdown();
  bool hurried = stop.arrives_within(settings.drain_delay);
  http.drain();
  limiter.stop_waiting();
  const auto give_up = std::chrono::steady_clock::now() + kLongestDrain;
  while (!hurried && !http.idle() && std::chrono::steady_clock::now() < give_up) {
    hurried = stop.arrives_within(5ms);
  }
  http.stop();
  spdlog::info("stopped");
}

}  // namespace sluice::server
