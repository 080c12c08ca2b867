#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/time/time.h>

#include <mutex>
#include <utility>

namespace sluice::server {

/// Tells a client whose own requests the upstream keeps refusing from a quota that has run out, so
/// that such a client cannot lower the limit for the others. Thread-safe.
class LoneRefusals {
 public:
  /// Hashes of the counters that adapt, and of who called.
  struct Caller {
    std::size_t counters = 0;
    std::size_t client = 0;
  };

  void note_success(Caller caller, absl::Time now);
  /// Returns whether this client alone is being throttled.
  bool note_throttled(Caller caller, absl::Time now);

 private:
  static constexpr std::size_t kMostEntries = 10'000;

  struct Streak {
    absl::Time last_at;
    /// How often another client succeeded between two of its refusals.
    int contradictions = 0;
  };

  std::mutex mutex_;
  absl::flat_hash_map<std::size_t, absl::Time> last_successes_;
  /// The clients whose latest call was throttled.
  absl::flat_hash_map<std::pair<std::size_t, std::size_t>, Streak> streaks_;
};

}  // namespace sluice::server
