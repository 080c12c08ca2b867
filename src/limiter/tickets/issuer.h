#pragma once

#include "limiter/decide/stage.h"
#include "limiter/tickets/tickets.h"

namespace sluice::detail {

/// Turns an admission's receipt into a Ticket that renews itself. It comes after the waiting stage,
/// so that a lease stays held while its request waits for a turn.
class TicketIssuer final : public Stage {
 public:
  TicketIssuer(const Context& context, const Tickets& tickets, Stage& next)
      : context_(context), tickets_(tickets), next_(next) {}

  void decide(Request&& request, VerdictDone&& done) override;

 private:
  const Context& context_;
  const Tickets& tickets_;
  Stage& next_;
};

}  // namespace sluice::detail
