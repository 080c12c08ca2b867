#pragma once

#include "limiter/decide/stage.h"
#include "limiter/tickets/tickets.h"

namespace sluice::detail {

/// Turns an admission's receipt into a Ticket that renews itself. It comes after the waiting stage,
/// so that a lease stays held while its request waits for a turn.
class TicketIssuer final : public Stage {
 public:
  TicketIssuer(const Context& context, const Tickets& tickets, Stage& next)
      : Stage(&next), context_(context), tickets_(tickets) {}

 private:
  [[nodiscard]] bool is_needed_for(const Request& request) const override;
  void handle(Request&& request, VerdictDone&& done) override;

  const Context& context_;
  const Tickets& tickets_;
};

}  // namespace sluice::detail
