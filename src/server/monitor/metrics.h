#pragma once

#include <atomic>
#include <concepts>
#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

/// Metrics in Prometheus's text format. Everything here is thread-safe.
namespace sluice::server::metrics {

using Labels = std::map<std::string, std::string>;

class Counter {
 public:
  static constexpr std::string_view kType = "counter";

  void add(std::uint64_t count = 1) { value_.fetch_add(count, std::memory_order_relaxed); }
  /// Follows a total that is kept elsewhere. A reading that has been overtaken is ignored.
  void raise_to(std::uint64_t total);
  [[nodiscard]] std::uint64_t value() const { return value_.load(std::memory_order_relaxed); }
  void write(std::string& text, std::string_view name, const Labels& labels) const;

 private:
  std::atomic<std::uint64_t> value_ = 0;
};

class Gauge {
 public:
  static constexpr std::string_view kType = "gauge";

  void set(std::integral auto value) {
    value_.store(static_cast<std::int64_t>(value), std::memory_order_relaxed);
  }
  void write(std::string& text, std::string_view name, const Labels& labels) const;

 private:
  std::atomic<std::int64_t> value_ = 0;
};

class Histogram {
 public:
  static constexpr std::string_view kType = "histogram";

  /// The buckets' upper bounds, in rising order.
  explicit Histogram(std::vector<double> bounds);

  void observe(double value);
  void write(std::string& text, std::string_view name, const Labels& labels) const;

 private:
  std::vector<double> bounds_;
  /// One for each bound, and one for what lies above them all.
  std::vector<Counter> buckets_;
  std::atomic<double> sum_ = 0;
};

/// The series of one name.
template <typename Metric>
class Family {
 public:
  Family(const char* name, const char* help) : name_(name), help_(help) {}

  /// Makes the series from `settings` if it is new. It stays at its address until it is removed.
  template <typename... Settings>
  Metric& series(const Labels& labels = {}, const Settings&... settings) {
    const std::scoped_lock lock(mutex_);
    return series_.try_emplace(labels, settings...).first->second;
  }

  void remove(const Labels& labels) {
    const std::scoped_lock lock(mutex_);
    series_.erase(labels);
  }

  void write(std::string& text) const;

 private:
  std::string_view name_;
  std::string_view help_;
  mutable std::mutex mutex_;
  std::map<Labels, Metric> series_;
};

class Registry {
 public:
  /// `name` and `help` are literals that need no escaping.
  template <typename Metric>
  Family<Metric>& add(const char* name, const char* help) {
    const std::scoped_lock lock(mutex_);
    return std::get<Family<Metric>>(
        families_.emplace_back(std::in_place_type<Family<Metric>>, name, help));
  }

  [[nodiscard]] std::string text() const;

 private:
  mutable std::mutex mutex_;
  std::deque<std::variant<Family<Counter>, Family<Gauge>, Family<Histogram>>> families_;
};

}  // namespace sluice::server::metrics
