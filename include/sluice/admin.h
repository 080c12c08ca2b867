#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "sluice/decision.h"
#include "sluice/request.h"

// What a Limiter takes and gives when limits change at run time. docs/run-time.md explains them.
namespace sluice {
namespace detail {
struct Access;
}

/// How a change or a listing went.
class [[nodiscard]] CallStatus final {
 public:
  [[nodiscard]] bool ok() const { return data_.reason == Reason::ok; }
  /// ok, invalid_request, id_conflict, store_unavailable, or exceeds_capacity at a stated cap.
  [[nodiscard]] Reason reason() const { return data_.reason; }
  /// How many items took effect. Removing what is not there, or repeating an id, does not count.
  [[nodiscard]] std::int64_t changed() const { return data_.changed; }
  /// The part at fault, such as "limit", or "[3].limit" in a list of several.
  [[nodiscard]] const std::string& field() const { return data_.field; }
  /// The cause of a failure. After a success, any part of the input that had no effect.
  [[nodiscard]] const std::string& message() const { return data_.message; }

 private:
  friend detail::Access;
  struct Data {
    Reason reason = Reason::ok;
    std::int64_t changed = 0;
    std::string field;
    std::string message;
  } data_;
};

/// Another limit for one key of a rule, kept in the store.
class StoredOverride final {
 public:
  /// `attributes` must have each of the rule's key attributes. No limit removes the override.
  StoredOverride(std::string rule, Attributes attributes, std::optional<std::int64_t> limit)
      : rule_(std::move(rule)), attributes_(std::move(attributes)), limit_(limit) {}

  /// For token buckets. Default: the rule's burst if it states one, and otherwise the limit.
  StoredOverride& burst(std::int64_t value) {
    burst_ = value;
    return *this;
  }
  /// From now; 0 removes the override. Default: no end.
  StoredOverride& lifetime(std::chrono::milliseconds value) {
    lifetime_ = value;
    return *this;
  }

  [[nodiscard]] const std::string& rule() const { return rule_; }
  [[nodiscard]] const Attributes& attributes() const { return attributes_; }
  [[nodiscard]] std::optional<std::int64_t> limit() const { return limit_; }
  [[nodiscard]] std::optional<std::int64_t> burst() const { return burst_; }
  [[nodiscard]] std::optional<std::chrono::milliseconds> lifetime() const { return lifetime_; }

 private:
  std::string rule_;
  Attributes attributes_;
  std::optional<std::int64_t> limit_;
  std::optional<std::int64_t> burst_;
  std::optional<std::chrono::milliseconds> lifetime_;
};

/// Denies every request that has all these attributes.
class Ban final {
 public:
  explicit Ban(Attributes attributes) : attributes_(std::move(attributes)) {}

  /// From now; 0 lifts the ban. Default: no end.
  Ban& lifetime(std::chrono::milliseconds value) {
    lifetime_ = value;
    return *this;
  }
  /// For operators: no denial shows it. Up to 1,024 bytes.
  Ban& note(std::string text) {
    note_ = std::move(text);
    return *this;
  }

  [[nodiscard]] const Attributes& attributes() const { return attributes_; }
  [[nodiscard]] std::optional<std::chrono::milliseconds> lifetime() const { return lifetime_; }
  [[nodiscard]] const std::string& note() const { return note_; }

 private:
  Attributes attributes_;
  std::optional<std::chrono::milliseconds> lifetime_;
  std::string note_;
};

/// What one key of a rule has used.
class KeyUsage final {
 public:
  /// The key attributes, and for a member of a fair rule its own too. A value that is secret or too
  /// long is "#" and a digest.
  [[nodiscard]] const Attributes& attributes() const { return data_.attributes; }
  // These are as in LimitStatus.
  [[nodiscard]] std::int64_t limit() const { return data_.limit; }
  [[nodiscard]] std::int64_t used() const { return data_.used; }
  [[nodiscard]] std::int64_t remaining() const { return data_.remaining; }
  [[nodiscard]] std::chrono::microseconds reset_after() const { return data_.reset_after; }
  /// Whether the rule's `block` is in force for the key.
  [[nodiscard]] bool blocked() const { return data_.blocked; }
  /// Whether the limit depends on attributes that the key does not show, and so may be another.
  [[nodiscard]] bool limit_assumed() const { return data_.limit_assumed; }
  /// Set if this is one member of a fair rule's key: its part of the active members' weight.
  /// `limit` is then that part of the limit, and `used` its slots or its cost in the last window.
  [[nodiscard]] std::optional<double> share() const { return data_.share; }

 private:
  friend detail::Access;
  struct Data {
    Attributes attributes;
    std::int64_t limit = 0;
    std::int64_t used = 0;
    std::int64_t remaining = 0;
    std::chrono::microseconds reset_after{0};
    bool blocked = false;
    bool limit_assumed = false;
    std::optional<double> share;
  } data_;
};

/// One part of a list. It may have no items although more follow.
template <typename Item>
class [[nodiscard]] Page final {
 public:
  [[nodiscard]] const CallStatus& status() const { return data_.status; }
  [[nodiscard]] const std::vector<Item>& items() const { return data_.items; }
  /// Asks for the next page, on any instance. Empty after the last. Safe in a URL.
  [[nodiscard]] const std::string& cursor() const { return data_.cursor; }

 private:
  friend detail::Access;
  struct Data {
    CallStatus status;
    std::vector<Item> items;
    std::string cursor;
  } data_;
};

}  // namespace sluice
