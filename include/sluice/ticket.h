#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>

#include "sluice/request.h"

namespace sluice {
namespace detail {
struct Access;
class TicketKeeper;
}  // namespace detail

/// The answer to settling or renewing a ticket. Later releases may add values.
enum class TicketStatus : std::uint8_t {
  ok,
  /// A lease had already run out. A settlement still records the cost.
  lease_lost,
  /// An earlier settlement stands; nothing changed.
  already_settled,
  /// Never issued, or expired; nothing changed.
  unknown,
  /// Redis gave no answer. The settlement is kept in memory and retried.
  queued,
  /// Redis gave no answer and nothing is retried. It is safe to send again.
  store_unavailable,
  /// The cost is out of range; nothing changed.
  invalid_cost,
};

/// An admission that is still running: its slots and its estimated cost.
///
/// It renews itself while alive. Dropping it frees its slots without blocking and keeps the
/// estimate. Move-only, and for one thread at a time, except that `lost` may be called from any.
class Ticket final {
 public:
  /// An empty ticket: there is nothing to settle, and settling it succeeds.
  Ticket() = default;
  Ticket(Ticket&& other) noexcept = default;
  Ticket& operator=(Ticket&& other) noexcept;
  Ticket(const Ticket&) = delete;
  Ticket& operator=(const Ticket&) = delete;
  ~Ticket();

  [[nodiscard]] explicit operator bool() const noexcept { return impl_ != nullptr; }

  /// Frees the slots and replaces the estimate with `actual`. With `success` false, rules that
  /// count successes get their quota back; with true, those that count failures. Blocks for at most
  /// the store's timeout.
  TicketStatus settle(const Cost& actual = {}, bool success = true);

  /// Settles a call that the upstream refused for its rate, as a failure that used no tokens. Rules
  /// that adapt keep its charge, lower their limit, and pause for `retry_after` (up to 5 minutes).
  TicketStatus settle_throttled(std::chrono::milliseconds retry_after = {});

  /// True once a lease has run out or could not be renewed in time: others may hold the slot.
  [[nodiscard]] bool lost() const;

  /// Stops renewing, leaves this object empty and returns the text that Limiter::settle and
  /// Limiter::renew take, in any process. Whoever has that text can settle the ticket.
  [[nodiscard]] std::string detach();

 private:
  friend detail::Access;
  std::shared_ptr<detail::TicketKeeper> impl_;
};

}  // namespace sluice
