#include "tests/support/timed_store.h"

#include <fmt/format.h>

#include "store/redis/net/settings.h"
#include "store/upkeep/upkeep.h"
#include "support/access.h"
#include "support/blocking.h"

namespace sluice::test {

RedisOptions patient() {
  return RedisOptions().timeout(std::chrono::seconds(10)).log([](LogLevel, std::string_view) {});
}

TimedStore::TimedStore(StoreKind kind)
    : redis_(kind == StoreKind::memory
                 ? nullptr
                 : std::make_unique<RedisServer>(
                       kind == StoreKind::module ? Arguments{"--loadmodule", SLUICE_TIMED_MODULE}
                                                 : Arguments())),
      store_(open()) {}

Store TimedStore::open(bool use_module) {
  if (!redis_) return Store::memory(MemoryOptions().clock(clock_));
  set(now());
  RedisOptions options = patient();
  detail::RedisSettings& settings = detail::edit(detail::Access::impl(options));
  settings.use_module = use_module;
  settings.scheduler = detail::Access::impl(clock_);
  settings.clock_script =
      fmt::format("local now, expiry_shift = redis.call('GET', 'clock') + 0, {}\n", kExpiryShiftMs);
  return Store::redis(redis_->url(), options);
}

void TimedStore::set(ManualClock::TimePoint time) {
  if (redis_) redis_->call({"SET", "clock", std::to_string(time.time_since_epoch().count())});
  clock_.set(time);
}

void TimedStore::clear() {
  set(kStart);
  if (!redis_) {
    store_ = open();
    return;
  }
  for (const std::string& key : redis_->keys()) redis_->call({"DEL", key});
  detail::Follower& follower = detail::Access::impl(store_)->upkeep()->follower();
  detail::wait_for<bool>([&](auto done) { follower.refresh([done] { done(true); }); });
}

}  // namespace sluice::test
