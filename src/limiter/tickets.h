#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "limiter/core.h"
#include "sluice/ticket.h"

namespace sluice::detail {

using TicketDone = std::function<void(TicketStatus)>;

[[nodiscard]] bool needs_ticket(const Checks& checks);

/// The longest that an admitted request may wait for its turn.
[[nodiscard]] Micros longest_turn(const Checks& checks);

/// Where an open ticket is recorded, and for how long.
[[nodiscard]] Record ticket_record(const Core& core, std::string_view receipt,
                                   const Checks& checks);

// A receipt may be any bytes.
void settle_ticket(const CorePtr& core, std::string_view receipt, const Cost& actual, bool success,
                   TicketDone done);
void renew_ticket(const CorePtr& core, std::string_view receipt, TicketDone done);

}  // namespace sluice::detail
