#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <stop_token>
#include <vector>

#include "server/jwt/key_formats.h"

namespace sluice::server {

/// The last good keys from one URL, and when to fetch them again. Thread-safe.
class FetchedKeys {
 public:
  using Clock = std::chrono::steady_clock;

  /// Between two fetches that tokens cause, and after one that fails.
  static constexpr std::chrono::seconds kPause{5};
  static constexpr std::chrono::seconds kLongestLifetime{300};
  static constexpr std::size_t kMostWaiters = 1024;

  /// Null until a fetch has worked.
  [[nodiscard]] std::shared_ptr<const JwtKeys> get() const;
  [[nodiscard]] bool is_closed() const;

  /// Asks for a fetch, since a token named an unknown key. If one starts now or is under way,
  /// `then` is called on the fetching thread when it ends. Otherwise this returns false.
  bool refresh(Clock::time_point now, std::function<void()> then);

  // These are for the thread that fetches.

  [[nodiscard]] Clock::time_point next_fetch() const;
  /// Returns false if it was stopped first.
  bool await_next_fetch(const std::stop_token& stop);
  /// `keys` is null if the fetch failed. `lifetime` is how long their server lets them be kept.
  void end_fetch(Clock::time_point now, std::shared_ptr<const JwtKeys> keys,
                 std::chrono::seconds lifetime);
  /// Nothing fetches any more, so nobody may wait.
  void close();

 private:
  mutable std::mutex mutex_;
  std::condition_variable_any asked_;
  std::shared_ptr<const JwtKeys> keys_;
  Clock::time_point next_fetch_;
  Clock::time_point pause_ends_;
  /// Those who wait for the fetch that a token caused.
  std::vector<std::function<void()>> waiters_;
  bool is_asked_for_ = false;
  bool is_closed_ = false;
};

}  // namespace sluice::server
