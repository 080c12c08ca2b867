#include "sluice/clock.h"

#include <stdexcept>

#include "support/scheduler.h"

namespace sluice {

ManualClock::ManualClock(TimePoint start) : impl_(std::make_shared<detail::ManualScheduler>()) {
  set(start);
}

ManualClock::TimePoint ManualClock::now() const {
  return TimePoint(std::chrono::microseconds(impl_->now()));
}

void ManualClock::advance(std::chrono::microseconds span) { set(now() + span); }

void ManualClock::set(TimePoint time) {
  constexpr std::chrono::sys_days kEnd = std::chrono::year(2100) / 1 / 1;
  if (time < TimePoint() || time >= kEnd) {
    throw std::out_of_range("the time must lie in the years 1970 to 2099");
  }
  impl_->move_to(time.time_since_epoch().count());
}

}  // namespace sluice
