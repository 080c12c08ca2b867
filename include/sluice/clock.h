#pragma once

#include <chrono>
#include <memory>

namespace sluice {
namespace detail {
class ManualScheduler;
struct Access;
}  // namespace detail

/// A clock that moves only when told to, for tests. Copies share one time. Thread-safe.
///
/// Waiters and lease renewals of a limiter on this clock run inside `advance` and `set`, on the
/// calling thread, each at the instant that it is due.
class ManualClock final {
 public:
  using TimePoint = std::chrono::sys_time<std::chrono::microseconds>;

  /// Times must lie in the years 1970 to 2099; others throw std::out_of_range.
  explicit ManualClock(TimePoint start = {});

  [[nodiscard]] TimePoint now() const;
  void advance(std::chrono::microseconds span);
  /// May move backwards.
  void set(TimePoint time);

 private:
  friend detail::Access;
  std::shared_ptr<detail::ManualScheduler> impl_;
};

}  // namespace sluice
