#pragma once

#include <absl/functional/any_invocable.h>

#include "limiter/parts.h"

namespace sluice::detail {

struct Core;
using CorePtr = std::shared_ptr<Core>;

/// How one try at a request came out, over all its parts.
struct Verdict {
  /// The status is ok, repeated, refused or unavailable. Outcomes are in the order of the checks.
  Result result;
  bool degraded = false;
  Parts parts;
};

using VerdictDone = absl::AnyInvocable<void(Verdict&&)>;

/// Runs an acquire or a peek, all or nothing, within one timeout of the store.
///
/// Where the rules are in several partitions, each is charged apart, and the charges are taken
/// back if any denies. Parts that get no answer follow their failure policies.
void transact(const CorePtr& core, OperationPtr whole, VerdictDone done);

/// The same for an operation of one part, which the store has already answered with `first`.
void resume_transaction(const CorePtr& core, OperationPtr whole, Result first, VerdictDone done);

/// Takes back the parts of a request that were admitted.
void give_back(const CorePtr& core, Parts& parts, Attempts attempts = Attempts::keep);

}  // namespace sluice::detail
