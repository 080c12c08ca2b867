#pragma once

#include <chrono>
#include <memory>

#include "sluice/sluice.h"
#include "tests/support/redis_server.h"

namespace sluice::test {

/// `redis` runs the script, and `module` the module.
enum class StoreKind : std::uint8_t { memory, redis, module };

/// Options under which a slow machine causes no timeouts, and nothing is logged.
RedisOptions patient();

/// A store whose clock the test sets. In Redis only the script's clock is replaced, and expiries
/// are moved far ahead so that real time removes no key.
class TimedStore {
 public:
  /// A Monday at midnight UTC.
  static constexpr ManualClock::TimePoint kStart =
      std::chrono::sys_days(std::chrono::year(2026) / 1 / 5);
  static constexpr std::int64_t kExpiryShiftMs = SLUICE_EXPIRY_SHIFT_MS;

  explicit TimedStore(StoreKind kind);

  [[nodiscard]] const Store& store() const { return store_; }
  /// Another client of the same Redis, which runs the script even beside the module.
  [[nodiscard]] Store script_store() { return open(false); }
  /// Not for the memory kind.
  [[nodiscard]] RedisServer& redis() { return *redis_; }
  [[nodiscard]] ManualClock::TimePoint now() const { return clock_.now(); }
  void set(ManualClock::TimePoint time);
  void advance(std::chrono::microseconds span) { set(now() + span); }
  /// Forgets every key and goes back to the start. Limiters must be made anew.
  void clear();

 private:
  Store open(bool use_module = true);

  ManualClock clock_{kStart};
  std::unique_ptr<RedisServer> redis_;
  Store store_;
};

}  // namespace sluice::test
