#include "server/monitor/metrics.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <algorithm>
#include <iterator>

namespace sluice::server::metrics {
namespace {

/// A bucket's `bound` comes after the labels.
void write_sample(std::string& text, std::string_view name, const Labels& labels, auto value,
                  std::string_view bound = {}) {
  text += name;
  char separator = '{';
  const auto write_label = [&](std::string_view label, std::string_view escaped) {
    fmt::format_to(std::back_inserter(text), R"({}{}="{}")", separator, label, escaped);
    separator = ',';
  };
  for (const auto& [label, raw] : labels)
    write_label(label,
                absl::StrReplaceAll(raw, {{"\\", R"(\\)"}, {"\"", R"(\")"}, {"\n", R"(\n)"}}));
  if (!bound.empty()) write_label("le", bound);
  if (separator == ',') text += '}';
  fmt::format_to(std::back_inserter(text), " {}\n", value);
}

}  // namespace

void Counter::raise_to(std::uint64_t total) {
  std::uint64_t seen = value();
  while (seen < total && !value_.compare_exchange_weak(seen, total, std::memory_order_relaxed)) {
  }
}

void Counter::write(std::string& text, std::string_view name, const Labels& labels) const {
  write_sample(text, name, labels, value());
}

void Gauge::write(std::string& text, std::string_view name, const Labels& labels) const {
  write_sample(text, name, labels, value_.load(std::memory_order_relaxed));
}

Histogram::Histogram(std::vector<double> bounds)
    : bounds_(std::move(bounds)), buckets_(bounds_.size() + 1) {}

void Histogram::observe(double value) {
  const auto bucket = std::ranges::lower_bound(bounds_, value) - bounds_.begin();
  buckets_[static_cast<std::size_t>(bucket)].add();
  sum_.fetch_add(value, std::memory_order_relaxed);
}

void Histogram::write(std::string& text, std::string_view name, const Labels& labels) const {
  // Each bucket is read once, so that the count agrees with them while others observe.
  std::uint64_t count = 0;
  for (std::size_t i = 0; i < buckets_.size(); ++i) {
    count += buckets_[i].value();
    write_sample(text, fmt::format("{}_bucket", name), labels, count,
                 i < bounds_.size() ? fmt::to_string(bounds_[i]) : "+Inf");
  }
  write_sample(text, fmt::format("{}_sum", name), labels, sum_.load(std::memory_order_relaxed));
  write_sample(text, fmt::format("{}_count", name), labels, count);
}

template <typename Metric>
void Family<Metric>::write(std::string& text) const {
  const std::scoped_lock lock(mutex_);
  if (series_.empty()) return;
  text += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help_, Metric::kType);
  for (const auto& [labels, metric] : series_) metric.write(text, name_, labels);
}

std::string Registry::text() const {
  std::string all;
  const std::scoped_lock lock(mutex_);
  for (const auto& family : families_) std::visit([&](const auto& one) { one.write(all); }, family);
  return all;
}

}  // namespace sluice::server::metrics
