#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "limiter/tickets.h"

namespace sluice::detail {

/// The inside of a Ticket: renews it until it is settled or let go. Thread-safe.
class TicketKeeper : public std::enable_shared_from_this<TicketKeeper> {
 public:
  /// `granted` is a time on the scheduler's clock no later than the leases began. A `repeated`
  /// ticket's leases are of unknown age, so it is renewed at once.
  static Ticket issue(const Core& core, std::string receipt, const Checks& checks, Micros granted,
                      bool repeated);

  TicketKeeper(CorePtr core, std::string receipt, const Checks& checks, Micros granted);

  void settle(const Cost& actual, bool success, TicketDone done);
  /// Stops renewing and frees any slots.
  void drop();
  /// Stops renewing and returns the ticket's text.
  std::string let_go();
  [[nodiscard]] bool lost() const;

 private:
  [[nodiscard]] CorePtr core_for_call() const;
  /// Returns whether it was still open.
  bool close();
  void renew_at(Micros due);
  void renew();
  void on_renewed(TicketStatus status, Micros asked);

  const CorePtr core_;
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
