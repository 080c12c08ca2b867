// The leaky bucket as a shared queue, and the memory that waiters take.
#include <algorithm>
#include <mutex>
#include <thread>

#include "bench/measure.h"
#include "bench/section.h"
#include "tests/support/http_flood.h"
#include "tests/support/sluice_server.h"

namespace sluice::bench {
namespace {

using test::HttpClient;
using test::SluiceServer;

void shared_queue() {
  constexpr int kClients = 16;
  constexpr int kRequestsEach = 125;
  const test::RedisServer redis;
  const std::string rules =
      "rules: [{name: q, algorithm: leaky_bucket, limit: 200, window: 1s, queue: 100}]";
  const SluiceServer first(rules, {"--redis", redis.url()});
  const SluiceServer second(rules, {"--redis", redis.url()});
  std::mutex mutex;
  std::vector<Clock::time_point> starts;
  std::vector<std::jthread> clients;
  clients.reserve(kClients);
  for (int i = 0; i < kClients; ++i) {
    clients.emplace_back([&, port = (i % 2 == 0 ? first : second).port()] {
      HttpClient client(port);
      for (int request = 0; request < kRequestsEach; ++request) {
        if (client.post("/v1/acquire", "{}").status != 200) return;
        const std::scoped_lock lock(mutex);
        starts.push_back(Clock::now());
      }
    });
  }
  clients.clear();
  require(std::ssize(starts) == std::ptrdiff_t{kClients} * kRequestsEach, "all were admitted");
  std::vector<double> gaps;
  for (std::size_t i = 1; i < starts.size(); ++i) {
    gaps.push_back(seconds(starts[i] - starts[i - 1]) * 1000);
  }
  table({"Two servers, one 200/s queue", "delivered/s", "gap p1, ms", "p50", "p99"});
  row({"2,000 held requests",
       figure(static_cast<double>(gaps.size()) / seconds(starts.back() - starts.front())),
       figure(percentile(gaps, 0.01)), figure(median(gaps)), figure(percentile(gaps, 0.99))});
}

void many_waiters() {
  constexpr int kWaiters = 10'000;
  test::allow_many_connections();
  SluiceServer server(
      "rules: [{name: q, algorithm: leaky_bucket, limit: 1, window: 1m, queue: 20000}]");
  server.post("/v1/acquire", "{}");
  const double before = resident_megabytes(server.process().id());
  std::vector<HttpClient> clients;
  clients.reserve(kWaiters);
  for (int i = 0; i < kWaiters; ++i) {
    clients.emplace_back(server.port()).send(HttpClient::request("POST /v1/acquire", "{}"));
  }
  const auto all_wait = [&] {
    return std::stoi(server.post("/v1/peek", "{}").at("/limits/0/remaining")) <= 20'000 - kWaiters;
  };
  require(test::eventually(all_wait), "every client is waiting");
  table({"Waiters", "added to the server, MB"});
  row({"10,000, each on its own connection",
       figure(resident_megabytes(server.process().id()) - before, 1)});
}

void queues_and_waiters() {
  shared_queue();
  many_waiters();
}

const Section kQueue("queue", "Queues and waiters", queues_and_waiters);

}  // namespace
}  // namespace sluice::bench
