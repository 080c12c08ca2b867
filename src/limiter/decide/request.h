#pragma once

#include <optional>
#include <stop_token>
#include <string>

#include "store/operation.h"

namespace sluice::detail {

struct RequestId {
  Record record;
  /// Of the attributes and the cost, to tell a retry from another request with the same id.
  std::string request_digest;
  /// The store is to look the id up, and record it, in the same atomic step as the charges.
  bool with_charges = false;
};

/// An acquire or a peek on its way down the stages. Times are on the store's scheduler.
struct Request {
  Checks checks;
  Intent intent = Intent::acquire;
  /// Both times are left at 0 if the store has no timeout and the request neither waits nor is
  /// timed.
  Micros began = 0;
  /// When the present try must be answered. A request that waits gets a new one for each try.
  Micros deadline = 0;
  std::optional<RequestId> id;

  /// How long denials may be waited out, and whether the answer is held until the request's turn.
  Micros max_wait = 0;
  bool hold = false;
  std::stop_token stop;
  /// It was denied before, and has kept its place in line.
  bool has_waited = false;

  /// The caller cannot settle, so it gets no ticket.
  bool ticketless = false;
  /// A stage above may take an admission back, so the verdict must say how.
  bool revocable = false;

  [[nodiscard]] bool wants_ticket() const {
    return intent == Intent::acquire && !ticketless &&
           std::ranges::any_of(checks, &Check::needs_ticket);
  }

  /// For a stage that may send the request several times. One request is one attempt, and the
  /// Attempts stage counts it afterwards.
  void put_off_attempts() {
    for (Check& check : checks) check.claim.counts_attempts = false;
  }
};

}  // namespace sluice::detail
