#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <thread>
#include <vector>

#include "sluice/limiter.h"

namespace sluice::test {

/// Sends one request every `interval`, whether or not earlier ones were answered, for at most a
/// minute.
class SteadyLoad {
 public:
  using Clock = std::chrono::steady_clock;
  struct Sample {
    Clock::time_point asked;
    Clock::time_point answered;
    int answers = 0;
    bool allowed = false;
    bool degraded = false;
  };

  SteadyLoad(Limiter limiter, std::chrono::microseconds interval,
             std::function<Attributes(std::size_t)> request);
  ~SteadyLoad() { finish(); }

  /// Waits until this many answers in a row, from now on, are exact. False if that never comes.
  bool await_exact(std::size_t count);
  /// Stops, waits for the answers still to come, and returns one sample for each request.
  const std::vector<Sample>& finish();

 private:
  Limiter limiter_;
  std::vector<Sample> samples_;
  std::size_t sent_ = 0;
  std::atomic<std::size_t> answered_ = 0;
  std::atomic<std::size_t> exact_in_a_row_ = 0;
  std::jthread thread_;
};

}  // namespace sluice::test
