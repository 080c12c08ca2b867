#include "limiter/tickets/issuer.h"

#include "limiter/tickets/ticket_keeper.h"

namespace sluice::detail {

bool TicketIssuer::is_needed_for(const Request& request) const {
  // An id may repeat an admission that got its ticket under earlier rules.
  return request.id || request.wants_ticket();
}

void TicketIssuer::handle(Request&& request, VerdictDone&& done) {
  next().decide(std::move(request), [this, asked = context_.clock.now(),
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
