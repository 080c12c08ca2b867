#include <fmt/format.h>
#include <malloc.h>
#include <unistd.h>

#include <ctime>
#include <latch>

#include "bench/contenders.h"
#include "bench/section.h"
#include "tests/support/pages.h"
#include "tests/support/timed_store.h"

namespace sluice::bench {
namespace {

constexpr std::size_t kStored = 1'000'000;
constexpr std::size_t kCustomers = 50'000;

Rule monthly_plan() { return Rule::fixed_window("plan", 100, CalendarUnit::month).key({"user"}); }

std::vector<StoredOverride> overrides_for(std::size_t count, std::int64_t limit) {
  std::vector<StoredOverride> overrides;
  overrides.reserve(count);
  for (std::size_t i = 0; i < count; ++i)
    overrides.emplace_back("plan", Attributes{{"user", user_at(i, count)}}, limit);
  return overrides;
}

template <typename Action>
double seconds_of(Action action) {
  const Clock::time_point start = Clock::now();
  action();
  return seconds(Clock::now() - start);
}

Limiter with_stored(const Store& store, std::size_t count) {
  Limiter limiter(store, {Rule::token_bucket("plan", 1'000'000'000, 24h).key({"user"})});
  const CallStatus status = limiter.set_overrides(overrides_for(count, 2'000'000'000));
  require(status.changed() == static_cast<std::int64_t>(count), "every override was stored");
  return limiter;
}

/// Microseconds of CPU for each decision: this process's, Redis's and both. Each request is for
/// another key, so a look-up among a million overrides finds nothing in the processor's caches.
std::function<Figures()> deciding(const Limiter& limiter, test::RedisServer* redis) {
  const auto load = [=](std::size_t count) {
    const Extent extent{.decisions = count, .time = 0s};
    return redis != nullptr ? callers(limiter, kStored, 256, extent)
                            : blocking_callers({limiter}, kStored, extent);
  };
  return [=] {
    const auto redis_cpu = [&] { return redis != nullptr ? cpu_seconds(*redis) : 0; };
    const double redis_before = redis_cpu();
    const std::clock_t before = std::clock();
    const Work work = load(100'000);
    const double own = static_cast<double>(std::clock() - before) / CLOCKS_PER_SEC;
    require(work.admitted == work.decisions, "every request was admitted");
    const double in_redis = redis_cpu() - redis_before;
    const double scale = 1e6 / work.decisions;
    return Figures{own * scale, in_redis * scale, (own + in_redis) * scale};
  };
}

/// Many short pairs, because the machine's speed drifts by more than the two differ.
void compare_decisions(const std::vector<std::string>& names, const std::function<Figures()>& none,
                       const std::function<Figures()>& many) {
  const auto one_pair = [&] {
    const Figures without = none();
    const Figures with = many();
    Figures figures;
    for (std::size_t i = 0; i < names.size(); ++i)
      figures.insert(figures.end(), {without[i], with[i], with[i] / without[i]});
    return figures;
  };
  const Figures medians = interleaved({one_pair}, 25).front();
  for (std::size_t i = 0; i < names.size(); ++i)
    row({names[i], figure(medians[3 * i]), figure(medians[(3 * i) + 1]),
         figure(medians[(3 * i) + 2])});
}

void a_million_overrides() {
  const auto bare = start_redis();
  const auto full = start_redis();
  const auto redis_megabytes = [&] { return std::stod(full->info("used_memory")) / 1e6; };
  const double redis_before = redis_megabytes();
  const Limiter writer = with_stored(Store::redis(full->url(), test::patient()), kStored);
  const double in_redis = redis_megabytes() - redis_before;

  // Freed memory would otherwise be used again, and hide what the copy takes.
  malloc_trim(0);
  const double own_before = resident_megabytes(getpid());
  std::optional<Store> started;
  const double start = seconds_of([&] { started = Store::redis(full->url(), test::patient()); });
  require(started && started->ready(), "a new instance read them all");
  table({"1,000,000 stored overrides", "in Redis, MB", "in each instance, MB", "start-up, s"});
  row({"", figure(in_redis, 0), figure(resident_megabytes(getpid()) - own_before, 0),
       figure(start)});

  table({"µs of CPU for a decision", "no override", "1,000,000", "ratio"});
  compare_decisions(
      {"on Redis: the caller", "on Redis: Redis", "on Redis: both"},
      deciding(with_stored(Store::redis(bare->url(), test::patient()), 0), bare.get()),
      deciding(writer, full.get()));
  compare_decisions({"from memory"}, deciding(with_stored(Store::memory(), 0), nullptr),
                    deciding(with_stored(Store::memory(), kStored), nullptr));
}

/// Seconds to import the customers' limits and to list those above 80%, which are a fifth.
Figures import_and_list(const Store& store) {
  const Limiter limiter(store, {monthly_plan()});
  const std::vector<StoredOverride> overrides = overrides_for(kCustomers, 1000);
  const double import =
      seconds_of([&] { require(limiter.set_overrides(overrides).ok(), "import"); });
  std::latch charged(kCustomers);
  for (std::size_t i = 0; i < kCustomers; ++i) {
    limiter.acquire_async(overrides[i].attributes(), i % 5 == 0 ? 900 : 500,
                          [&](const Decision&) { charged.count_down(); });
  }
  charged.wait();
  const double list = seconds_of([&] {
    const auto items =
        test::all_pages([&](const auto& at) { return limiter.usage("plan", 0.8, at); });
    require(items.size() == kCustomers / 5, "the list has each customer above 80%");
  });
  return {import, list};
}

/// The slowest command that these servers have run, in milliseconds.
double longest_stall(const std::vector<test::RedisServer*>& servers) {
  double longest = 0;
  for (test::RedisServer* server : servers) {
    const std::vector<std::string> lines = server->list({"LATENCY", "LATEST"});
    if (lines.size() >= 4) longest = std::max(longest, std::stod(lines[3]));
  }
  return longest;
}

void fifty_thousand_customers() {
  table({"50,000 customers", "import, s", "list those above 80%, s", "longest command, ms"});
  const auto measure = [](const std::string& name, const std::string& url,
                          const std::vector<test::RedisServer*>& servers) {
    const auto once = [&] {
      for (test::RedisServer* server : servers) {
        server->call({"FLUSHALL"});
        server->call({"CONFIG", "SET", "latency-monitor-threshold", "1"});
        server->call({"LATENCY", "RESET"});
      }
      Figures figures =
          import_and_list(url.empty() ? Store::memory() : Store::redis(url, test::patient()));
      figures.push_back(longest_stall(servers));
      return figures;
    };
    const Figures medians = interleaved({once}).front();
    row({name, figure(medians[0]), figure(medians[1]), url.empty() ? "" : figure(medians[2], 0)});
  };
  measure("memory", "", {});
  for (const Engine engine : {Engine::lua, Engine::module}) {
    const auto redis = start_redis(engine);
    measure(engine == Engine::lua ? "Lua" : "module", redis->url(), {redis.get()});
  }
  test::RedisCluster cluster;
  measure("Lua, three Cluster nodes", cluster.url(),
          {&cluster.node(0), &cluster.node(1), &cluster.node(2)});
}

const Section kStoredOverrides("stored", "A million stored overrides", a_million_overrides);
const Section kManyCustomers("customers", "Importing and listing", fifty_thousand_customers);

}  // namespace
}  // namespace sluice::bench
