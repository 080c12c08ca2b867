#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <string>
#include <thread>

namespace sluice::test {

/// Posts to /v1/acquire over many connections, each again as soon as it has its answer, for at most
/// a minute.
class HttpFlood {
 public:
  /// `body` is given the request's number.
  HttpFlood(int port, int connections, std::function<std::string(std::int64_t)> body);

  /// The counts do not change after this.
  void stop() { thread_ = {}; }

  std::atomic<std::int64_t> answers = 0;
  std::atomic<std::int64_t> admitted = 0;
  std::atomic<std::int64_t> denied = 0;
  std::atomic<std::int64_t> shed = 0;
  std::atomic<std::int64_t> degraded = 0;

 private:
  void count(std::string_view reply);

  std::jthread thread_;
};

/// Raises this process's limit on open files as far as it goes.
void allow_many_connections();

/// The rules of docs/accounting.md, with a lease that outlasts any test.
inline constexpr const char* kAgentRules = R"(rules:
  - {name: requests, key: [tenant], algorithm: sliding_log, limit: 60, window: 1m}
  - {name: calls, key: [tenant], algorithm: concurrency, limit: 3, lease: 10m}
  - {name: tokens, key: [tenant], algorithm: sliding_window, limit: 50000, window: 1h, unit: tokens}
)";

/// A body for those rules. `more` is further fields, each after a comma.
std::string agent_call(const std::string& tenant, std::int64_t tokens,
                       const std::string& more = "");

}  // namespace sluice::test
