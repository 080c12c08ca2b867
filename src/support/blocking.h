#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <stdexcept>

#include "support/thread.h"

namespace sluice::detail {

inline void refuse_to_block_events() {
  if (this_thread_role() == ThreadRole::events) {
    throw std::logic_error("a Sluice callback must not block; use the call's _async form");
  }
}

/// Calls `start` with a callback, and waits for the value that the callback is given.
template <typename Value, typename Start>
Value wait_for(Start start) {
  refuse_to_block_events();
  struct {
    std::mutex mutex;
    std::condition_variable arrived;
    std::optional<Value> value;
  } slot;
  start([&slot](Value value) {
    const std::scoped_lock lock(slot.mutex);
    slot.value.emplace(std::move(value));
    slot.arrived.notify_one();
  });
  std::unique_lock lock(slot.mutex);
  while (!slot.value) slot.arrived.wait(lock);
  return std::move(*slot.value);
}

}  // namespace sluice::detail
