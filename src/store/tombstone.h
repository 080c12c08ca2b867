#pragma once

#include <memory>
#include <string_view>

#include "store/operation.h"

// A cancelled id is recorded as the admission of a request that nobody can make. Release 0.1 reads
// that as a conflict, so it charges nothing either.
namespace sluice::detail {

/// Each has a receipt of its own, by which a call that is sent twice knows its record.
std::shared_ptr<const Admission> make_tombstone();

[[nodiscard]] bool is_tombstone(const Admission& admission);

}  // namespace sluice::detail
