// How soon calls are answered and exact answers resume, and what a failover can lose.
#include "tests/support/faults.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <random>
#include <thread>

#include "bench/measure.h"
#include "bench/section.h"
#include "tests/support/fault_proxy.h"
#include "tests/support/steady_load.h"
#include "tests/support/timed_store.h"

namespace sluice::bench {
namespace {

using std::this_thread::sleep_for;
using test::SteadyLoad;

Store open(const std::string& url) { return Store::redis(url, test::patient().timeout(100ms)); }

void each_fault() {
  table({"Fault", "slowest answer, ms", "exact again after, ms"});
  for (const std::string& name : test::fault_names()) {
    const test::Fault fault = test::prepare_fault(name, 2s);
    const Limiter limiter(open(fault.url),
                          {Rule::token_bucket("shared", 1'000'000, 24h).key({"user"})});
    SteadyLoad load(limiter, 1ms, [](std::size_t number) {
      return Attributes{{"user", std::to_string(number % 16)}};
    });
    require(load.await_exact(200), "the load started");
    fault.strike();
    const Clock::time_point ready = Clock::now();
    require(load.await_exact(1500), "exact answers resumed after " + name);
    Clock::duration slowest{};
    Clock::duration recovery{};
    for (const SteadyLoad::Sample& sample : load.finish()) {
      require(sample.answers == 1, "every call was answered once");
      slowest = std::max(slowest, sample.answered - sample.asked);
      if (sample.degraded) recovery = std::max(recovery, sample.asked - ready);
    }
    row({name, figure(seconds(slowest) * 1000, 0), figure(seconds(recovery) * 1000, 0)});
  }
}

/// Admissions beyond the limit when the primary dies with its replica `lag` behind.
int overshoot(std::chrono::milliseconds lag) {
  constexpr int kLimit = 3000;
  test::RedisServer primary;
  test::FaultProxy link(primary.port());
  test::RedisServer replica({"--replicaof", "127.0.0.1", std::to_string(link.port())});
  test::await_replication(primary, replica);
  const std::vector<Rule> rules = {
      Rule::fixed_window("r", kLimit, 1h).align(Align::first_request).on_failure(OnFailure::deny)};
  SteadyLoad load(Limiter(open(primary.url()), rules), 1ms,
                  [](std::size_t /*number*/) { return Attributes(); });
  require(load.await_exact(1000), "the load started");
  link.dropping = lag > 0ms;
  sleep_for(lag);
  primary.kill();
  auto admitted = std::ranges::count(load.finish(), true, &SteadyLoad::Sample::allowed);
  replica.call({"REPLICAOF", "NO", "ONE"});
  const Limiter promoted(open(replica.url()), rules);
  while (promoted.acquire({}).allowed()) ++admitted;
  return static_cast<int>(admitted) - kLimit;
}

void lost_charges() {
  table({"Failover at 1,000 admissions/s", "admitted beyond the limit"});
  row({"replica in step", fmt::to_string(overshoot(0ms))});
  for (const auto lag : {100ms, 1000ms}) {
    row({fmt::format("replica {} ms behind", lag.count()), fmt::to_string(overshoot(lag))});
  }
}

void strike_at_random(std::mt19937& random, test::RedisServer& redis, test::FaultProxy& proxy) {
  const auto outage = std::chrono::milliseconds(random() % 800);
  const auto during = [&](const auto& begin, const auto& end) {
    begin();
    sleep_for(outage);
    end();
  };
  const auto set_memory = [&](const char* bytes) {
    return [&redis, bytes] { redis.call({"CONFIG", "SET", "maxmemory", bytes}); };
  };
  const std::vector<std::function<void()>> faults = {
      [&] { during([&] { redis.kill(); }, [&] { redis.start(); }); },
      [&] { during([&] { redis.pause(); }, [&] { redis.resume(); }); },
      [&] { during([&] { proxy.dropping = true; }, [&] { proxy.dropping = false; }); },
      [&] { during(set_memory("1"), set_memory("0")); },
      [&] { redis.call({"SCRIPT", "FLUSH"}); },
      [&] { proxy.cut(); }};
  faults[random() % faults.size()]();
  sleep_for(std::chrono::milliseconds(random() % 1000));
}

void soak() {
  test::RedisServer redis;
  test::FaultProxy proxy(redis.port());
  const Limiter limiter(open(proxy.url()),
                        {Rule::sliding_log("requests", 100, 1s).key({"user"}),
                         Rule::concurrency("calls", 5).key({"user"}).lease(1s),
                         Rule::token_bucket("tokens", 10'000, 1s).key({"user"}).unit("tokens")},
                        LimiterOptions().id_lifetime(1s).ticket_lifetime(1s));
  std::atomic<std::int64_t> asked = 0;
  std::atomic<std::int64_t> answered = 0;
  std::jthread load([&](const std::stop_token& stop) {
    for (auto next = Clock::now(); !stop.stop_requested(); ++asked) {
      std::this_thread::sleep_until(next += 500us);
      limiter.acquire_async({{"user", fmt::to_string(asked % 500)}}, {{"tokens", 100}},
                            AcquireOptions().id(fmt::to_string(asked.load())).max_wait(50ms),
                            [&](const Decision& /*dropping it settles*/) { ++answered; });
    }
  });
  std::mt19937 random(1);
  table({"Seconds of random faults", "requests", "resident, MB"});
  const Clock::time_point start = Clock::now();
  for (auto mark = 20s; mark <= 100s; mark += 20s) {
    while (Clock::now() < start + mark) strike_at_random(random, redis, proxy);
    row({fmt::to_string(mark.count()), fmt::to_string(asked.load()),
         figure(resident_megabytes(getpid()), 1)});
  }
  load = {};
  require(test::eventually([&] { return answered == asked; }), "every call was answered");
}

void faults_under_load() {
  each_fault();
  lost_charges();
}

const Section kFaults("faults", "Faults under load", faults_under_load);
const Section kSoak("soak", "Soak", soak);

}  // namespace
}  // namespace sluice::bench
