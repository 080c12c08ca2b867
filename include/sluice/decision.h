#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "sluice/ticket.h"

namespace sluice {
namespace detail {
struct Access;
}

/// Why a request was or was not admitted. Later releases may add values.
enum class Reason : std::uint8_t {
  ok,
  over_limit,
  /// The cost is more than a rule can ever admit.
  exceeds_capacity,
  /// The store gave no answer and a rule's failure policy denies, or the memory store is full.
  store_unavailable,
  /// A cost or attribute is out of bounds, or a required attribute is missing.
  invalid_request,
  /// The id was already admitted with other attributes or another cost.
  id_conflict,
  too_many_waiters,
  cancelled,
  shutting_down,
  /// Redis is answering but could not get to the request in time. The busiest keys get this first.
  overloaded,
  /// A ban, or a rule's `block`. The retry time is its end; a ban without an end has none.
  blocked,
};

/// The name as the HTTP API spells it, such as "over_limit".
[[nodiscard]] std::string_view to_string(Reason reason);

/// Where one rule stands after a request.
class LimitStatus final {
 public:
  LimitStatus() noexcept;

  [[nodiscard]] const std::string& name() const { return data_.name; }
  [[nodiscard]] const std::string& unit() const { return data_.unit; }
  /// Whether this rule alone would admit the request.
  [[nodiscard]] bool allowed() const { return data_.allowed; }
  [[nodiscard]] bool shadow() const { return data_.shadow; }
  /// For a rule that adapts, the one in force.
  [[nodiscard]] std::int64_t limit() const { return data_.limit; }
  /// Zero for concurrency. A calendar month reads as 30 days.
  [[nodiscard]] std::chrono::microseconds window() const { return data_.window; }
  /// What counts against the limit now; it can exceed it. For a bucket, the part that is not free.
  [[nodiscard]] std::int64_t used() const { return data_.used; }
  /// How many more requests of cost 1 would pass at this instant.
  [[nodiscard]] std::int64_t remaining() const { return data_.remaining; }
  /// The wait until the rule is wholly unused.
  [[nodiscard]] std::chrono::microseconds reset_after() const { return data_.reset_after; }
  /// The wait until this rule would admit the request; zero if it does, or never will.
  [[nodiscard]] std::chrono::microseconds retry_after() const { return data_.retry_after; }

 private:
  friend detail::Access;
  struct Data {
    std::string name;
    std::string unit;
    bool allowed = false;
    bool shadow = false;
    bool paused = false;
    std::int64_t limit = 0;
    std::int64_t remaining = 0;
    std::chrono::microseconds window{0};
    std::chrono::microseconds reset_after{0};
    std::chrono::microseconds retry_after{0};
    std::int64_t used = 0;
  } data_;
};

/// The answer to one request. Move-only, because it owns the ticket.
class [[nodiscard]] Decision final {
 public:
  [[nodiscard]] bool allowed() const { return data_.reason == Reason::ok; }
  [[nodiscard]] Reason reason() const { return data_.reason; }
  /// Whether the request was denied but could pass later.
  [[nodiscard]] bool retryable() const { return data_.retry_after.count() > 0; }
  /// The shortest wait after which the same request would pass if nothing else happened.
  /// Zero unless `retryable`.
  [[nodiscard]] std::chrono::microseconds retry_after() const { return data_.retry_after; }
  /// The wait for a leaky bucket's turn. It has already passed, unless holding was turned off.
  [[nodiscard]] std::chrono::microseconds wait() const { return data_.wait; }
  /// Whether a failure policy answered instead of the store.
  [[nodiscard]] bool degraded() const { return data_.degraded; }
  /// Whether this repeats the earlier decision for the same id.
  [[nodiscard]] bool repeated() const { return data_.repeated; }
  /// The rules that matched, in the order given to the limiter.
  [[nodiscard]] const std::vector<LimitStatus>& limits() const { return data_.limits; }

  /// For invalid_request and id_conflict: the part at fault, such as "cost.tokens".
  [[nodiscard]] const std::string& field() const { return data_.field; }
  /// For those, store_unavailable and overloaded: the cause, in words.
  [[nodiscard]] const std::string& message() const { return data_.message; }

  /// Empty unless the admission holds a lease, a unit other than requests, a count of successes
  /// or failures, or a rule that adapts.
  [[nodiscard]] Ticket& ticket() { return data_.ticket; }

 private:
  friend detail::Access;
  struct Data {
    Reason reason = Reason::invalid_request;
    bool degraded = false;
    bool repeated = false;
    std::chrono::microseconds retry_after{0};
    std::chrono::microseconds wait{0};
    std::vector<LimitStatus> limits;
    std::string field;
    std::string message;
    Ticket ticket;
  } data_;
};

}  // namespace sluice
