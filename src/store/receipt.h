#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "store/operation.h"

// A receipt is a random nonce followed by a request's checks. A ticket is its receipt in base64url,
// so any instance can settle it in one call, whatever its rules. The ticket's record is stored
// under the receipt's digest: a guessed or altered ticket finds no record.
namespace sluice::detail {

std::string write_receipt(const Checks& checks);

/// Takes any bytes.
std::optional<Checks> read_receipt(std::string_view receipt);

/// Where the store keeps the record of the ticket with this receipt and these checks.
std::string ticket_key(std::string_view receipt, const Checks& checks);

}  // namespace sluice::detail
