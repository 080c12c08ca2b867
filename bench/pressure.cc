// Floods, slow links, repeated outages and idle waiters, all with the default timeout.
#include <mutex>
#include <thread>

#include "bench/measure.h"
#include "bench/section.h"
#include "sluice/sluice.h"
#include "tests/support/fault_proxy.h"
#include "tests/support/http_flood.h"
#include "tests/support/sluice_server.h"
#include "tests/support/steady_load.h"

namespace sluice::bench {
namespace {

std::string percent(double part, double whole) { return figure(100 * part / whole) + "%"; }

RedisOptions unlogged() {
  return RedisOptions().log([](LogLevel, std::string_view) {});
}

struct Bystander {
  std::vector<double> milliseconds;
  double inexact = 0;
};

/// Ten callers that each ask for a new tenant, 20 ms after their last answer.
Bystander stand_by(int port, Clock::duration span) {
  static std::atomic<int> tenant = 0;
  Bystander bystander;
  std::mutex mutex;
  const auto ask = [&, end = Clock::now() + span] {
    for (test::HttpClient client(port); Clock::now() < end; std::this_thread::sleep_for(20ms)) {
      const auto asked = Clock::now();
      const test::HttpReply reply =
          client.post("/v1/acquire", test::agent_call(fmt::format("b{}", ++tenant), 100));
      const std::scoped_lock lock(mutex);
      bystander.milliseconds.push_back(seconds(Clock::now() - asked) * 1000);
      if (reply.status != 200 || reply.at("/degraded") != "false") ++bystander.inexact;
    }
  };
  std::vector<std::jthread> callers(10);
  for (std::jthread& caller : callers) caller = std::jthread(ask);
  for (std::jthread& caller : callers) caller.join();
  return bystander;
}

using Body = std::function<std::string(std::int64_t)>;

void flood(const std::string& name, const std::string& url,
           const std::vector<test::RedisServer*>& nodes, const std::string& rules,
           const Body& body) {
  const auto redis_cpu = [&] {
    double sum = 0;
    for (test::RedisServer* node : nodes) sum += cpu_seconds(*node);
    return sum;
  };
  const test::SluiceServer server(rules, {"--redis", url});
  const double quiet = percentile(stand_by(server.port(), 1s).milliseconds, 0.99);
  const double cpu_before = redis_cpu();
  test::HttpFlood flood(server.port(), 6000, body);
  const auto began = Clock::now();
  const Bystander bystander = stand_by(server.port(), 20s);
  flood.stop();
  const double took = seconds(Clock::now() - began);
  const auto answers = static_cast<double>(flood.answers);
  row({name, figure(answers / took, 0), fmt::to_string(flood.admitted.load()),
       percent(static_cast<double>(flood.shed), answers),
       percent(static_cast<double>(flood.degraded), answers),
       percent(redis_cpu() - cpu_before, took),
       fmt::format("{} of {}", bystander.inexact, bystander.milliseconds.size()),
       figure(percentile(bystander.milliseconds, 0.99), 1), figure(quiet, 1)});
}

void flood(const std::string& name, const std::string& rules, const Body& body) {
  test::RedisServer redis;
  flood(name, redis.url(), {&redis}, rules, body);
}

void floods() {
  table({"One tenant on 6,000 connections", "answers/s", "admitted", "shed", "degraded",
         "Redis CPU", "bystander degraded or shed", "its p99, ms", "without the flood"});
  const auto varied = [](std::int64_t number) {
    return test::agent_call("a", 100 + (number % 900));
  };
  const auto with_id = [](std::int64_t number) {
    return test::agent_call("a", 100, fmt::format(R"(,"id":"{}")", number));
  };
  flood("3 slots", test::kAgentRules, varied);
  flood("3 slots, an id on each call", test::kAgentRules, with_id);
  flood("every call fits", R"(rules:
  - {name: requests, key: [tenant], algorithm: sliding_log, limit: 10000000, window: 1s}
  - {name: calls, key: [tenant], algorithm: concurrency, limit: 10000000, lease: 1s}
  - {name: tokens, key: [tenant], algorithm: sliding_window, limit: 1000000000000, window: 1h, unit: tokens}
)",
        varied);
  test::RedisCluster cluster;
  flood("3 slots, ids, a Cluster", cluster.url(),
        {&cluster.node(0), &cluster.node(1), &cluster.node(2)}, test::kAgentRules, with_id);
}

void slow_link(std::chrono::milliseconds round_trip, int per_second) {
  const test::RedisServer redis;
  test::FaultProxy link(redis.port());
  link.request_delay = link.reply_delay = round_trip / 2;
  const Limiter limiter(Store::redis(link.url(), unlogged()),
                        {Rule::token_bucket("r", 1000, 1s).key({"user"})});
  test::SteadyLoad load(
      limiter, std::chrono::microseconds(1s) / per_second,
      [](std::size_t number) { return Attributes{{"user", fmt::to_string(number % 1000)}}; });
  std::this_thread::sleep_for(5s);
  const auto& samples = load.finish();
  const auto inexact = std::ranges::count_if(
      samples, [](const test::SteadyLoad::Sample& one) { return one.degraded || !one.allowed; });
  row({fmt::format("{} ms", round_trip.count()), fmt::to_string(per_second),
       fmt::format("{} of {}", inexact, samples.size())});
}

void slow_links() {
  table({"Round trip", "requests/s", "degraded or shed"});
  slow_link(56ms, 220);
  slow_link(80ms, 220);
  slow_link(80ms, 20'000);
}

void repeated_outages() {
  const test::RedisServer redis;
  const std::vector<Rule> rules = parse_rules(
      "rules: [{name: m, key: [user], algorithm: fixed_window, limit: 1000, window: 1mo}]");
  const std::array instances = {Limiter(Store::redis(redis.url(), unlogged()), rules),
                                Limiter(Store::redis(redis.url(), unlogged()), rules)};
  const auto admitted_of = [&](const char* user, int calls) {
    int admitted = 0;
    for (int i = 0; i < calls; ++i)
      admitted += instances.at(i % 2 == 0 ? 0 : 1).acquire({{"user", user}}).allowed() ? 1 : 0;
    return admitted;
  };
  require(admitted_of("spent", 1002) == 1000, "the budget is spent");
  int beyond = 0;
  int admitted = 0;
  for (int outage = 0; outage < 6; ++outage) {
    redis.pause();
    admitted += admitted_of("open", 40);
    beyond += admitted_of("spent", 40);
    redis.resume();
    std::this_thread::sleep_for(1s);
  }
  table(
      {"Two instances, a monthly budget", "admitted on a spent key", "on another", "Redis holds"});
  row({"six pauses of Redis", fmt::to_string(beyond), fmt::to_string(admitted),
       fmt::to_string(1000 - instances[0].peek({{"user", "open"}}).limits().at(0).remaining())});
}

void idle_waiters() {
  constexpr int kWaiters = 5000;
  test::RedisServer redis;
  const std::vector<Rule> rules = {Rule::concurrency("calls", 1).key({"tenant"}).lease(10min)};
  const Limiter holder(Store::redis(redis.url(), unlogged()), rules);
  std::vector<std::string> tickets;
  std::atomic<int> admitted = 0;
  const Limiter waiting(Store::redis(redis.url(), unlogged()), rules);
  for (int i = 0; i < kWaiters; ++i) {
    const Attributes tenant = {{"tenant", fmt::to_string(i)}};
    tickets.push_back(holder.acquire(tenant).ticket().detach());
    waiting.acquire_async(tenant, {}, AcquireOptions().max_wait(1min), [&](Decision decision) {
      if (!decision.ticket().detach().empty()) ++admitted;
    });
  }
  std::this_thread::sleep_for(2s);
  const double cpu_before = cpu_seconds(redis);
  std::this_thread::sleep_for(10s);
  const double cpu = cpu_seconds(redis) - cpu_before;
  require(admitted == 0, "no waiter is admitted while the slots are held");
  std::vector<double> delays;
  for (int i = 0; i < 100; ++i) {
    std::this_thread::sleep_for(std::chrono::milliseconds(i * 7 % 30));
    const auto freed = Clock::now();
    require(holder.settle(tickets.at(static_cast<std::size_t>(i) * 50)) == TicketStatus::ok,
            "it settles");
    while (admitted <= i && Clock::now() < freed + 5s) std::this_thread::sleep_for(200us);
    delays.push_back(seconds(Clock::now() - freed) * 1000);
  }
  table({"Waiters", "Redis CPU", "a slot that another instance frees is taken after, ms: p50",
         "worst"});
  row({"5,000 on 5,000 keys", percent(cpu, 10), figure(median(delays), 0),
       figure(std::ranges::max(delays), 0)});
}

const Section kFlood("flood", "Floods", floods);
const Section kLink("link", "A slow link", slow_links);
const Section kOutages("outages", "Repeated outages", repeated_outages);
const Section kIdle("idle", "Idle waiters", idle_waiters);

}  // namespace
}  // namespace sluice::bench
