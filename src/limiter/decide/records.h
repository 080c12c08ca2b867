#pragma once

#include <string_view>

#include "limiter/decide/request.h"
#include "limiter/decide/settings.h"
#include "sluice/request.h"

// Where ids and tickets are recorded, and for how long. The keys are part of the stored format.
namespace sluice::detail {

Record id_record(const LimiterSettings& settings, std::string_view id);

RequestId make_request_id(const LimiterSettings& settings, std::string_view id,
                          const Attributes& attributes, const Cost& cost, const Checks& checks);

/// A counter beside the id's record that admits one request, and then none for `span`.
Check id_lock(const Record& id, Micros span);

/// Whoever writes it first may refund the admission with this receipt, which has no ticket.
Record refund_permit(const LimiterSettings& settings, std::string_view receipt,
                     const Checks& checks);

Reset erasing(const Record& record);

/// For a ticket that is still open.
Record ticket_record(const LimiterSettings& settings, std::string_view receipt,
                     const Checks& checks);

}  // namespace sluice::detail
