#pragma once

#include "limiter/core.h"
#include "sluice/limiter.h"

namespace sluice::detail {

/// A request whose rules have been found.
struct Matched {
  /// Its verb is acquire or peek.
  Operation operation;
  /// Set with an id.
  std::string request_digest;
  /// For callers who can never settle.
  bool ticketless = false;
};

/// Sees one request through to its answer: tries, waits out denials, and holds it for its turn.
/// `first` is the store's answer to the first try, if that was already made.
void start_acquisition(const CorePtr& core, Matched request, const AcquireOptions& options,
                       Limiter::DecisionCallback done, std::optional<Result> first = std::nullopt);

}  // namespace sluice::detail
