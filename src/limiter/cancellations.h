#pragma once

#include <mutex>
#include <string_view>

#include "limiter/tickets/charge_returns.h"
#include "sluice/limiter.h"
#include "store/memory/memory_backend.h"

namespace sluice::detail {

/// Cancels requests by their ids. Thread-safe.
///
/// A tombstone is recorded as the id's admission, so that the request finds it if it comes later.
/// If an admission is there already, its charges are returned and the tombstone takes its place.
class Cancellations {
 public:
  /// `unrecorded` has the ids that the store could not record.
  Cancellations(const Context& context, const ChargeReturns& returns, MemoryBackend& unrecorded)
      : context_(context), returns_(returns), unrecorded_(unrecorded) {}

  void cancel(std::string_view id, Limiter::StatusCallback done);

 private:
  class Burial;

  const Context& context_;
  const ChargeReturns& returns_;
  MemoryBackend& unrecorded_;
  /// Keeps one cancel from erasing an admission that slipped in between the two steps of another.
  std::mutex replacing_;
};

}  // namespace sluice::detail
