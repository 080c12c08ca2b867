#pragma once

#include <chrono>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace sluice {
namespace detail {
struct Access;
}

/// Who is asking and for what: up to 64 named values, with names of up to 128 bytes and values of
/// up to 4,096. Any bytes are safe.
class Attributes final {
 public:
  Attributes() = default;
  Attributes(std::initializer_list<std::pair<std::string_view, std::string_view>> values);

  /// Adds a value, or replaces the one of that name.
  Attributes& set(std::string_view name, std::string_view value);
  /// The view is valid until this object changes.
  [[nodiscard]] std::optional<std::string_view> find(std::string_view name) const;
  /// In the order in which they were first set.
  [[nodiscard]] std::vector<std::string> names() const;

 private:
  friend detail::Access;
  std::vector<std::pair<std::string, std::string>> data_;
  /// Only the server sets these, for a request that it has read itself.
  struct Extras {
    /// Conditions then also hold for the usual form of their text.
    bool has_usual_forms = false;
    /// The items of the attributes that are lists, by name. Conditions see these, and keys `data_`.
    std::vector<std::pair<std::string, std::string>> items;
  } extras_;
};

/// What a request uses, in up to 16 units: whole numbers from 0 to 10^15.
///
/// To acquire, an unnamed `requests` is 1 and any other unnamed unit is 0. To settle, an unnamed
/// unit keeps its estimate.
class Cost final {
 public:
  Cost() = default;
  /// A bare number counts `requests`.
  Cost(std::int64_t requests);
  Cost(std::initializer_list<std::pair<std::string_view, std::int64_t>> amounts);

  Cost& set(std::string_view unit, std::int64_t amount);
  [[nodiscard]] std::optional<std::int64_t> find(std::string_view unit) const;

 private:
  friend detail::Access;
  std::vector<std::pair<std::string, std::int64_t>> data_;
};

class AcquireOptions final {
 public:
  /// Makes the request safe to repeat: once admitted, the same id gets the same decision and is
  /// charged nothing. Up to 256 bytes. Never pass an id that an end client chose.
  AcquireOptions& id(std::string value);
  /// Waits up to this long (at most an hour) instead of being denied. This also bounds the time
  /// in a leaky bucket's queue.
  AcquireOptions& max_wait(std::chrono::milliseconds value);
  /// With false, a queued request is answered at once and the caller observes Decision::wait().
  AcquireOptions& hold(bool value);
  /// A stop request ends any wait with Reason::cancelled.
  AcquireOptions& stop_token(std::stop_token token);

 private:
  friend detail::Access;
  struct Data {
    std::optional<std::string> id;
    std::chrono::milliseconds max_wait{0};
    bool hold = true;
    std::stop_token stop_token;
  } data_;
};

}  // namespace sluice
