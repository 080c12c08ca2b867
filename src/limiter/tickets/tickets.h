#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "limiter/decide/fallback.h"
#include "rules/past_overrides.h"
#include "rules/rule_set.h"
#include "rules/settlement.h"
#include "sluice/ticket.h"
#include "support/replaceable.h"

namespace sluice::detail {

using TicketDone = std::function<void(TicketStatus)>;

/// Settles and renews tickets, whichever instance issued them. Thread-safe.
class Tickets {
 public:
  /// `on_refund` hears the key of each counter that a settlement gave quota back to.
  Tickets(const Context& context, const Replaceable<RuleSetPtr>& rules, Fallback& fallback,
          std::function<void(const std::string&)> on_refund)
      : context_(context), rules_(rules), fallback_(fallback), on_refund_(std::move(on_refund)) {}

  // A receipt may be any bytes.
  void settle(std::string_view receipt, const Settlement& settlement, TicketDone done) const;
  void renew(std::string_view receipt, TicketDone done) const;
  /// Settles it as if the call had never been made, though its attempts still count.
  void cancel(std::string_view receipt, TicketDone done) const;

  /// The receipt's checks, with the quotas that their rules have now.
  [[nodiscard]] std::optional<Checks> checks_in(std::string_view receipt) const;

  void before_reload() { past_overrides_.remember(*rules_.get()); }

 private:
  /// The checks that the settlement clears and whose ticket is known to be open.
  [[nodiscard]] Checks surely_cleared_by(const Parts& parts) const;
  void forget_cleared(const Parts& answered, const Checks& surely_cleared) const;
  void warn_if_nothing_pauses(const Checks& checks) const;
  void run(const OperationPtr& whole, TicketDone done) const;

  const Context& context_;
  const Replaceable<RuleSetPtr>& rules_;
  PastOverrides past_overrides_;
  Fallback& fallback_;
  std::function<void(const std::string&)> on_refund_;
  mutable std::atomic_flag has_warned_of_pause_;
};

}  // namespace sluice::detail
