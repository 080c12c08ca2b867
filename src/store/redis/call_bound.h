#pragma once

#include <array>
#include <atomic>

#include "store/key_hash.h"
#include "store/redis/protocol/call.h"

namespace sluice::detail {

/// Bounds the number of unanswered calls. At the bound it turns away the calls on busy counters,
/// and still lets in the others, up to twice the bound. Thread-safe.
class CallBound {
 public:
  explicit CallBound(std::size_t most) : most_(most) {}

  /// If it returns true, `leave` must follow.
  bool enter(Call& call) {
    const std::size_t before = pending_++;
    // Far from the bound, no call pays for being counted by its keys.
    if (before < most_ / 2) return true;
    const std::size_t hash = keys_hash(request_behind(*call.operation));
    call.crowd = static_cast<int>(hash % kCrowds);
    const std::size_t alike = crowds_[hash % kCrowds]++;
    if (before < most_ || (before < 2 * most_ && alike < std::clamp<std::size_t>(most_ / 8, 1, 64)))
      return true;
    leave(call);
    return false;
  }

  void leave(const Call& call) {
    --pending_;
    if (call.crowd >= 0) --crowds_[static_cast<std::size_t>(call.crowd)];
  }

 private:
  static constexpr std::size_t kCrowds = 1024;

  std::size_t most_;
  std::atomic<std::size_t> pending_ = 0;
  std::array<std::atomic<std::size_t>, kCrowds> crowds_{};
};

}  // namespace sluice::detail
