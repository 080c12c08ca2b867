// What one decision costs Redis, and how many a client gets through, beside other ways to count.
#include <algorithm>

#include "bench/chart.h"
#include "bench/contenders.h"
#include "bench/section.h"

namespace sluice::bench {
namespace {

constexpr std::size_t kKeys = 100'000;

/// Not a ticket's record, nor the list of instances.
std::string some_counter(test::RedisServer& redis) {
  for (;;) {
    std::string key = redis.call({"RANDOMKEY"});
    if (key.find("#ticket") == std::string::npos && !key.ends_with("instances")) return key;
  }
}

/// The first contender is the baseline for CPU, and the second for throughput. Returns the CPU.
std::vector<std::pair<std::string, double>> compare(const std::vector<Contender>& contenders,
                                                    std::size_t keys) {
  std::vector<std::function<Figures()>> runs;
  std::vector<std::string> bytes;
  for (const Contender& contender : contenders) {
    test::RedisServer& redis = *contender.redis;
    contender.load({.decisions = keys, .time = 0s});
    bytes.push_back(redis.call({"MEMORY", "USAGE", some_counter(redis)}));
    runs.emplace_back([&] {
      const double before = cpu_seconds(redis);
      const Work work = contender.load({});
      require(work.admitted == work.decisions, contender.name + " admitted every request");
      return Figures{(cpu_seconds(redis) - before) * 1e6 / work.decisions,
                     work.decisions / work.seconds};
    });
  }
  const std::vector<Figures> results = interleaved(runs);
  table({"", "Redis CPU, µs", "over the first", "decisions/s", "over the second", "bytes per key"});
  std::vector<std::pair<std::string, double>> costs;
  for (std::size_t i = 0; i < results.size(); ++i) {
    row({contenders[i].name, figure(results[i][0]), figure(results[i][0] / results[0][0]),
         figure(results[i][1], 0), figure(results[i][1] / results[1][1], 1), bytes[i]});
    costs.emplace_back(contenders[i].name, results[i][0]);
  }
  return costs;
}

void many_keys() {
  std::vector<Contender> contenders = {incrby_and_expire(kKeys), flexible(kKeys)};
  std::vector<Rule> rules = rate_rules(1000);
  rules.push_back(Rule::concurrency("concurrency", 1000).lease(1h).key({"user"}));
  for (const Engine engine : {Engine::lua, Engine::module}) {
    for (const Rule& rule : rules) contenders.push_back(sluice_on(engine, rule, kKeys));
  }
  for (const char* strategy : {"fixed-window", "sliding-window-counter", "moving-window"})
    contenders.push_back(limits(strategy, kKeys));
  contenders.push_back(incr(kKeys));
  contenders.push_back(increx(kKeys));
  contenders.push_back(on_redis_8([&] { return sluice_on(Engine::module, rules.front(), kKeys); }));
  auto costs = compare(contenders, kKeys);
  std::ranges::sort(costs, {}, &std::pair<std::string, double>::second);
  write_chart(SLUICE_SOURCE "/build/redis-cpu.svg",
              "Redis CPU per decision in µs, 100,000 keys (less is better)", costs, "Sluice");
}

void token_bucket_on(std::size_t keys) {
  const Rule rule = rate_rules(keys == 1 ? 1'000'000'000 : 1000).front();
  compare({incrby_and_expire(keys), flexible(keys), sluice_on(Engine::lua, rule, keys),
           sluice_on(Engine::module, rule, keys)},
          keys);
}

void bucket_alone() { token_bucket_on(kKeys); }
void hot_key() { token_bucket_on(1); }

const Section kManyKeys("redis", "100,000 keys, 256 callers", many_keys);
const Section kOneRule("bucket", "The same for the token bucket alone", bucket_alone);
const Section kHotKey("hot", "One hot key, 256 callers", hot_key);

}  // namespace
}  // namespace sluice::bench
