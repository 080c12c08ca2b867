#include <mutex>
#include <unordered_map>

#include "bench/contenders.h"
#include "bench/section.h"
#include "tests/support/timed_store.h"

namespace sluice::bench {
namespace {

/// Nanoseconds for each step.
template <typename Step>
double timed(std::size_t steps, const Step& step) {
  const Clock::time_point start = Clock::now();
  for (std::size_t i = 0; i < steps; ++i) step(i);
  return seconds(Clock::now() - start) * 1e9 / static_cast<double>(steps);
}

std::function<Figures()> in_memory(const Rule& rule, std::size_t keys) {
  return [keys, limiter = Limiter(Store::memory(MemoryOptions().max_keys(2 * keys)), {rule})] {
    std::size_t admitted = 0;
    const AcquireOptions options = AcquireOptions().hold(false);
    const double time = timed(1'000'000, [&](std::size_t step) {
      if (limiter.acquire({{"user", user_at(step, keys)}}, {}, options).allowed()) ++admitted;
    });
    require(admitted == 1'000'000, "every request was admitted");
    return Figures{time};
  };
}

void memory_store() {
  constexpr std::size_t kUsers = 100'000;
  std::mutex mutex;
  std::unordered_map<std::string, std::pair<std::int64_t, std::chrono::system_clock::time_point>>
      counts;
  std::vector<std::function<Figures()>> runs = {[&] {
    return Figures{timed(1'000'000, [&](std::size_t step) {
      const std::string user = user_at(step, kUsers);
      const std::scoped_lock lock(mutex);
      auto& [count, time] = counts[user];
      time = std::chrono::system_clock::now();
      ++count;
    })};
  }};
  const std::vector<Rule> rules = rate_rules(1000);
  for (const Rule& rule : rules) runs.push_back(in_memory(rule, kUsers));
  const std::vector<Figures> results = interleaved(runs);
  table({"100,000 keys, one thread", "ns per decision", "over the first"});
  for (std::size_t i = 0; i < results.size(); ++i) {
    row({i == 0 ? "clock read and locked hash-map increment" : rules[i - 1].name(),
         figure(results[i][0], 0), figure(results[i][0] / results[0][0])});
  }
}

void growth_row(const std::string& name, const std::vector<Figures>& results) {
  const auto ratio = [&](std::size_t i) { return figure(results[1][i] / results[0][i]); };
  row({name, ratio(0), results[0].size() > 1 ? ratio(1) : ""});
}

std::function<Figures()> many_keys_in_redis(Engine engine, std::size_t keys) {
  const Contender contender = sluice_on(engine, rate_rules(1000).front(), keys);
  const double empty = std::stod(contender.redis->info("used_memory"));
  contender.load({.decisions = keys, .time = 0s});
  return [contender, empty] {
    const Work work = contender.load({});
    return Figures{work.seconds / work.decisions,
                   std::stod(contender.redis->info("used_memory")) - empty};
  };
}

/// Each request finds the log full, drops its oldest entry and adds one.
std::function<Figures()> long_log(std::int64_t entries) {
  const auto timed_store = std::make_shared<test::TimedStore>(test::StoreKind::redis);
  const Limiter limiter(timed_store->store(),
                        {Rule::sliding_log("log", entries, std::chrono::milliseconds(entries))});
  const auto step = [timed_store, limiter](std::size_t /*step*/) {
    timed_store->advance(1ms);
    require(limiter.acquire({}).allowed(), "it passed");
  };
  timed(static_cast<std::size_t>(entries), step);
  return [timed_store, step] {
    test::RedisServer& redis = timed_store->redis();
    redis.call({"CONFIG", "RESETSTAT"});
    timed(3000, step);
    const std::string stats = redis.info("cmdstat_evalsha");
    return Figures{std::stod(stats.substr(stats.find("usec_per_call=") + 14)),
                   std::stod(redis.call({"MEMORY", "USAGE", redis.keys().at(0), "SAMPLES", "0"}))};
  };
}

void growth() {
  table({"Ten times the size", "time per decision, ratio", "memory, ratio"});
  for (const Engine engine : {Engine::lua, Engine::module}) {
    growth_row(
        engine == Engine::lua ? "1,000,000 keys over 100,000, Lua" : "the same, module",
        interleaved({many_keys_in_redis(engine, 100'000), many_keys_in_redis(engine, 1'000'000)}));
  }
  const Rule rule = rate_rules(1000).front();
  growth_row("the same, memory store",
             interleaved({in_memory(rule, 100'000), in_memory(rule, 1'000'000)}));
  growth_row("a log of 100,000 entries over 10,000, Lua",
             interleaved({long_log(10'000), long_log(100'000)}));
}

const Section kMemory("memory", "The memory store", memory_store);
const Section kGrowth("growth", "Growth", growth);

}  // namespace
}  // namespace sluice::bench
