#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "rules/check.h"
#include "server/monitor/metrics.h"

namespace sluice::server {

/// A gauge for each counter that adapts, with the limit of its latest decision here. Thread-safe.
class LimitsInForce {
 public:
  explicit LimitsInForce(metrics::Registry& registry);

  void note(const detail::Check& check, detail::Amount limit);
  /// For a rule without a key. Nothing if it has had no decision here lately.
  std::optional<detail::Amount> of(const std::string& rule);
  /// A limit rises unseen while nobody asks, so an old figure would be wrong.
  void drop_stale();

 private:
  static constexpr std::size_t kMostSeries = 1000;
  static constexpr std::chrono::minutes kKeptFor{1};

  struct Series {
    metrics::Gauge* gauge = nullptr;
    detail::Amount limit = 0;
    std::chrono::steady_clock::time_point seen;
  };

  metrics::Family<metrics::Gauge>& family_;
  std::mutex mutex_;
  /// By rule and key values.
  std::map<std::pair<std::string, std::string>, Series> series_;
};

}  // namespace sluice::server
