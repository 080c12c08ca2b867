#pragma once

#include <memory>

#include "store/backend.h"

namespace sluice::detail {

/// An operation on its way to Redis.
struct Call {
  OperationPtr operation;
  /// Empty once answered.
  Completion done;
  /// On the steady clock.
  Micros deadline = 0;
  int slot = 0;
  int redirects = 0;
  /// Made by the client itself, not by a caller.
  bool own = false;
  /// Sent, with no reply yet that says whether it ran.
  bool in_doubt = false;
  /// Sent again after a reply was lost.
  bool resent = false;
  /// To be sent in a batch of its own, and after ASKING.
  bool alone = false;
  bool asking = false;

  /// Redis said to try again when its slot has moved.
  bool slot_is_moving = false;

  [[nodiscard]] bool answered() const { return !done; }

  /// Whether running twice has the effect of running once.
  [[nodiscard]] bool repeatable() const {
    if (operation->verb != Verb::acquire) return operation->verb != Verb::refund;
    // A denied id leaves no record, so its attempts would count again.
    return !operation->id.key.empty() &&
           std::ranges::none_of(operation->checks,
                                [](const Check& check) { return check.claim.counts_attempts; });
  }
};

using CallPtr = std::shared_ptr<Call>;

}  // namespace sluice::detail
