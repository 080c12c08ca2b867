#pragma once

#include <memory>
#include <utility>

namespace sluice::detail {

/// The library's one way into the private parts of its public classes.
struct Access {
  template <typename T>
  static auto& impl(T& object) {
    return object.impl_;
  }
  template <typename T>
  static auto& data(T& object) {
    return object.data_;
  }
  template <typename T>
  static auto& extras(T& object) {
    return object.extras_;
  }
  template <typename T, typename Inside>
  static T make(Inside inside) {
    return T(std::move(inside));
  }
};

/// Gives `shared` a private copy and returns it for changing, so that public classes act as values.
template <typename T>
T& edit(std::shared_ptr<const T>& shared) {
  auto copy = std::make_shared<T>(*shared);
  shared = copy;
  return *copy;
}

}  // namespace sluice::detail
