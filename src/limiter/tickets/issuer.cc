#include "limiter/tickets/issuer.h"

#include "limiter/tickets/ticket_keeper.h"

namespace sluice::detail {

void TicketIssuer::decide(Request&& request, VerdictDone&& done) {
  // An id may repeat an admission that got its ticket under earlier rules.
  if (!request.id && !request.wants_ticket()) {
    next_.decide(std::move(request), std::move(done));
    return;
  }
  next_.decide(std::move(request), [this, asked = context_.clock.now(),
                                    done = std::move(done)](Verdict&& verdict) mutable {
    if (!verdict.receipt.empty()) {
      const auto keeper = std::make_shared<TicketKeeper>(
          context_, tickets_, std::move(verdict.receipt), *verdict.checks);
      verdict.ticket = verdict.repeated ? keeper->resume(verdict.age) : keeper->start(asked);
    }
    done(std::move(verdict));
  });
}

}  // namespace sluice::detail
