#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "limiter/tickets/tickets.h"

namespace sluice::detail {

/// The inside of a Ticket: renews it until it is settled or let go. Thread-safe.
class TicketKeeper : public std::enable_shared_from_this<TicketKeeper> {
 public:
  TicketKeeper(const Context& context, const Tickets& tickets, std::string receipt,
               const Checks& checks);

  /// The leases began no earlier than `granted`, on the scheduler's clock.
  Ticket start(Micros granted);
  /// For a repeated id, whose first holder may or may not have been renewing.
  Ticket resume(Micros age);

  void settle(const Settlement& settlement, TicketDone done);
  /// Stops renewing and frees any slots.
  void drop();
  /// Stops renewing and returns the ticket's text.
  std::string let_go();
  [[nodiscard]] bool lost() const;
  [[nodiscard]] Micros renewal_interval() const { return renewal_interval_; }

 private:
  /// Returns whether it was still open.
  bool close();
  void renew_at(Micros due);
  void renew();
  void on_renewed(TicketStatus status, Micros asked);

  const KeepAlive limiter_;
  Scheduler& clock_;
  const Tickets& tickets_;
  const std::string receipt_;
  /// The shortest lease that is enforced, or 0 if there is none.
  Micros lease_ = 0;
  Micros renewal_interval_ = 0;
  bool holds_slots_ = false;

  mutable std::mutex mutex_;
  Scheduler::Timer timer_;
  Micros held_until_ = 0;
  bool open_ = true;
  bool lost_ = false;
};

}  // namespace sluice::detail
