#include "limiter/tickets/ticket_keeper.h"

#include "support/access.h"
#include "support/blocking.h"
#include "support/crypto.h"

namespace sluice::detail {

Ticket TicketKeeper::resume(Micros age) {
  // An old ticket is renewed at once, and that tells whether it is lost.
  return start(clock_.now() - std::min(age, renewal_interval_));
}

Ticket TicketKeeper::start(Micros granted) {
  const std::scoped_lock lock(mutex_);
  held_until_ = granted + lease_;
  renew_at(granted + renewal_interval_);
  Ticket ticket;
  Access::impl(ticket) = shared_from_this();
  return ticket;
}

TicketKeeper::TicketKeeper(const Context& context, const Tickets& tickets, std::string receipt,
                           const Checks& checks)
    : limiter_(context.owner.lock()),
      clock_(context.clock),
      tickets_(tickets),
      receipt_(std::move(receipt)) {
  Micros shortest = to_micros(context.settings.ticket_lifetime);
  for (const Check& check : checks) {
    if (!check.is_lease() || check.claim.cost == 0) continue;
    const Micros lease = check.claim.quota.window;
    shortest = std::min(shortest, lease);
    holds_slots_ = true;
    if (!check.claim.shadow) lease_ = lease_ == 0 ? lease : std::min(lease_, lease);
  }
  // A third, so that a renewal can fail and be tried again.
  renewal_interval_ = shortest / 3;
}

void TicketKeeper::renew_at(Micros due) {
  timer_ = clock_.at(due, [weak = weak_from_this()] {
    if (const auto self = weak.lock()) self->renew();
  });
}

void TicketKeeper::renew() {
  tickets_.renew(receipt_, [weak = weak_from_this(), asked = clock_.now()](TicketStatus status) {
    if (const auto self = weak.lock()) self->on_renewed(status, asked);
  });
}

void TicketKeeper::on_renewed(TicketStatus status, Micros asked) {
  const std::scoped_lock lock(mutex_);
  if (!open_) return;
  if (status == TicketStatus::store_unavailable) {
    renew_at(clock_.now() + std::min(kSecond, renewal_interval_ / 4));
    return;
  }
  held_until_ = asked + lease_;
  lost_ = lost_ || (status != TicketStatus::ok && lease_ > 0);
  if (status == TicketStatus::ok || status == TicketStatus::lease_lost) {
    renew_at(asked + renewal_interval_);
  }
}

bool TicketKeeper::lost() const {
  const std::scoped_lock lock(mutex_);
  return lost_ || (open_ && lease_ > 0 && clock_.now() >= held_until_);
}

bool TicketKeeper::close() {
  const std::scoped_lock lock(mutex_);
  clock_.cancel(timer_);
  return std::exchange(open_, false);
}

void TicketKeeper::settle(const Settlement& settlement, TicketDone done) {
  tickets_.settle(receipt_, settlement,
                  [self = shared_from_this(), done = std::move(done)](TicketStatus status) {
                    using enum TicketStatus;
                    if (status != invalid_cost && status != store_unavailable) self->close();
                    if (status == lease_lost) {
                      const std::scoped_lock lock(self->mutex_);
                      self->lost_ = true;
                    }
                    done(status);
                  });
}

void TicketKeeper::drop() {
  if (close() && holds_slots_) {
    tickets_.settle(receipt_, {}, [](TicketStatus /*status*/) {});
  }
}

std::string TicketKeeper::let_go() {
  close();
  return to_base64url(receipt_);
}

}  // namespace sluice::detail

namespace sluice {

Ticket& Ticket::operator=(Ticket&& other) noexcept {
  Ticket replaced(std::move(other));
  impl_.swap(replaced.impl_);
  return *this;
}

Ticket::~Ticket() {
  if (impl_) impl_->drop();
}

TicketStatus Ticket::settle(const Cost& actual, bool success) {
  if (!impl_) return TicketStatus::ok;
  return detail::wait_for<TicketStatus>([&](auto done) {
    impl_->settle({.actual = actual, .ending = detail::ending_of(success)}, done);
  });
}

TicketStatus Ticket::settle_throttled(std::chrono::milliseconds retry_after) {
  if (!impl_) return TicketStatus::ok;
  return detail::wait_for<TicketStatus>(
      [&](auto done) { impl_->settle(detail::Settlement::throttled(retry_after), done); });
}

bool Ticket::lost() const { return impl_ && impl_->lost(); }

std::string Ticket::detach() { return impl_ ? std::exchange(impl_, nullptr)->let_go() : ""; }

}  // namespace sluice
