#include "bench/contenders.h"
#include "bench/section.h"
#include "tests/support/counted_store.h"
#include "tests/support/timed_store.h"

namespace sluice::bench {
namespace {

struct Traffic {
  std::int64_t asked = 0;
  std::int64_t admitted = 0;
  std::int64_t calls = 0;
  double seconds = 0;
};

/// Four instances take requests at `rate` per second for `span`. The first gets `first_share` of
/// every 100.
Traffic four_instances(const Rule& rule, std::int64_t rate, std::int64_t first_share,
                       Clock::duration span) {
  const auto redis = start_redis();
  std::vector<test::CountedStore> stores;
  std::vector<Limiter> instances;
  instances.reserve(4);
  for (int i = 0; i < 4; ++i)
    instances.emplace_back(stores.emplace_back(Store::redis(redis->url(), test::patient())).store(),
                           std::vector{rule});
  require(
      test::eventually([&] {
        return detail::Access::impl(static_cast<const Store&>(stores[0].store()))->instances() == 4;
      }),
      "the instances saw each other");
  Traffic traffic;
  std::atomic<std::int64_t> answered = 0;
  std::atomic<std::int64_t> admitted = 0;
  const Clock::time_point start = Clock::now();
  for (auto tick = start; tick < start + span; std::this_thread::sleep_until(tick += 1ms)) {
    for (std::int64_t i = 0; i < rate / 1000; ++i, ++traffic.asked) {
      const std::int64_t place = traffic.asked * 37 % 100;
      instances[static_cast<std::size_t>(place < first_share ? 0 : 1 + (place % 3))].acquire_async(
          {}, [&](const Decision& decision) {
            admitted += decision.allowed() && !decision.degraded() ? 1 : 0;
            ++answered;
          });
    }
  }
  require(test::eventually([&] { return answered == traffic.asked; }), "every call was answered");
  traffic.seconds = seconds(Clock::now() - start);
  traffic.admitted = admitted;
  for (const test::CountedStore& store : stores) traffic.calls += store.calls();
  return traffic;
}

double per(std::int64_t part, std::int64_t whole) {
  return static_cast<double>(part) / static_cast<double>(whole);
}

void prefetch() {
  table({"Prefetch, 4 instances, 120,000 requests/s for 5 s", "first instance's share",
         "Redis calls per 100", "quota used, %"});
  for (const std::int64_t share : {25, 90}) {
    const Traffic bucket = four_instances(
        Rule::token_bucket("r", 100'000, 1s).burst(20'000).prefetch(), 120'000, share, 5s);
    row({"token bucket, 100,000/s, burst 20,000", fmt::format("{}%", share),
         figure(100 * per(bucket.calls, bucket.asked)),
         figure(100 * static_cast<double>(bucket.admitted) / (20'000 + (100'000 * bucket.seconds)),
                1)});
    const Traffic window = four_instances(
        Rule::fixed_window("r", 500'000, 1min).align(Align::first_request).prefetch(), 120'000,
        share, 5s);
    require(window.admitted <= 500'000, "the limit held");
    row({"fixed window, 500,000 a minute", fmt::format("{}%", share),
         figure(100 * per(window.calls, window.asked)),
         figure(100 * per(window.admitted, 500'000), 1)});
  }
}

void flood() {
  const Traffic traffic =
      four_instances(Rule::token_bucket("r", 10, 1min).remember_denials(), 120'000, 25, 3s);
  require(traffic.admitted == 10, "the limit held");
  table({"Denials remembered, 4 instances", "Redis calls per 1,000"});
  row({"120,000 requests/s for 3 s on a key that admits 10",
       figure(1000 * per(traffic.calls, traffic.asked))});
}

void local_tier() {
  prefetch();
  flood();
}

const Section kLocal("local", "The local tier", local_tier);

}  // namespace
}  // namespace sluice::bench
