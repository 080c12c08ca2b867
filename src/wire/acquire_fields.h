#pragma once

#include "wire/json_fields.h"
#include "wire/requests.h"

// The parts of an acquire body, which traces have too. Each reader throws BadRequest.
namespace sluice::wire {

Cost read_cost(const json::value& value);
/// Passes over a name that an acquire does not have.
void read_acquire_field(AcquireRequest& request, std::string_view name, const json::value& value);

}  // namespace sluice::wire
