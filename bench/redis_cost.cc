// What one decision costs Redis, and how many a client gets through, beside other ways to count.
#include <memory>

#include "bench/loads.h"
#include "bench/section.h"
#include "store/redis/resp.h"
#include "tests/support/timed_store.h"

namespace sluice::bench {
namespace {

using detail::command;
using test::RedisServer;

constexpr std::size_t kKeys = 100'000;
constexpr std::size_t kCallers = 256;
constexpr std::size_t kDepth = 64;

/// A way to decide, with a Redis of its own.
struct Contender {
  std::string name;
  std::shared_ptr<RedisServer> redis;
  std::function<Work(Extent)> load;
};

Contender incrby_and_expire(std::size_t keys) {
  const auto redis = std::make_shared<RedisServer>();
  return {"INCRBY + EXPIRE, 64 deep", redis, [redis, keys](Extent extent) {
            return pipeline(redis->port(), keys, kDepth, extent, [](const std::string& user) {
              const std::string key = "api_user_" + user + "_1767225600";
              return std::vector{command({"INCRBY", key, "1"}), command({"EXPIRE", key, "86400"})};
            });
          }};
}

Contender sluice(const std::string& name, const Rule& rule, std::size_t keys) {
  const auto redis = std::make_shared<RedisServer>();
  const Limiter limiter(Store::redis(redis->url(), test::patient()), {rule});
  return {name, redis,
          [limiter, keys](Extent extent) { return callers(limiter, keys, kCallers, extent); }};
}

/// The first contender is the baseline.
void compare(const std::vector<Contender>& contenders, std::size_t keys) {
  std::vector<std::function<Figures()>> runs;
  std::vector<std::string> bytes;
  for (const Contender& contender : contenders) {
    RedisServer& redis = *contender.redis;
    contender.load({.decisions = keys, .time = 0s});
    bytes.push_back(redis.call({"MEMORY", "USAGE", redis.call({"RANDOMKEY"})}));
    runs.emplace_back([&] {
      const double before = cpu_seconds(redis);
      const Work work = contender.load({});
      require(work.admitted == work.decisions, contender.name + " admitted every request");
      return Figures{(cpu_seconds(redis) - before) * 1e6 / work.decisions,
                     work.decisions / work.seconds};
    });
  }
  const std::vector<Figures> results = interleaved(runs);
  table({"", "Redis CPU, µs", "over the first", "decisions/s", "bytes per key"});
  for (std::size_t i = 0; i < results.size(); ++i) {
    row({contenders[i].name, figure(results[i][0]), figure(results[i][0] / results[0][0]),
         figure(results[i][1], 0), bytes[i]});
  }
}

void many_keys() {
  std::vector<Contender> contenders = {incrby_and_expire(kKeys)};
  for (const Rule& rule : rate_rules(1000)) contenders.push_back(sluice(rule.name(), rule, kKeys));
  compare(contenders, kKeys);
}

void hot_key() {
  compare({incrby_and_expire(1), sluice("token_bucket", rate_rules(1'000'000'000).front(), 1)}, 1);
}

const Section kManyKeys("redis", "100,000 keys, 256 callers", many_keys);
const Section kHotKey("hot", "One hot key, 256 callers", hot_key);

}  // namespace
}  // namespace sluice::bench
