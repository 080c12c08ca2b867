#pragma once

#include <mutex>
#include <shared_mutex>
#include <utility>

namespace sluice::detail {

/// A value that many threads read and one now and then replaces.
template <typename Value>
class Replaceable {
 public:
  explicit Replaceable(Value value) : value_(std::move(value)) {}

  /// `use` must not replace the value, nor keep a reference to it.
  template <typename Use>
  auto read(Use use) const {
    const std::shared_lock lock(mutex_);
    return use(value_);
  }

  [[nodiscard]] Value get() const {
    const std::shared_lock lock(mutex_);
    return value_;
  }

  void replace(Value value) {
    const std::scoped_lock lock(mutex_);
    std::swap(value_, value);
  }

 private:
  mutable std::shared_mutex mutex_;
  Value value_;
};

}  // namespace sluice::detail
