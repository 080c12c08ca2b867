#pragma once

#include <vector>

#include "algorithms/arithmetic.h"

namespace sluice::detail {

/// An amount that can affect a counter's answers until a certain time.
struct TimedAmount {
  Amount amount = 0;
  Micros until = 0;
};

/// A total of such amounts. Those that end at about the same time are kept as one, so its size
/// grows only with the logarithm of the span that they cover.
class FadingSum {
 public:
  void add(TimedAmount part, Micros now) {
    drop_ended(now);
    if (!parts_.empty() && std::abs(part.until - parts_.back().until) <= (part.until - now) / 32) {
      parts_.back().amount = std::min(kMaxAmount, parts_.back().amount + part.amount);
    } else {
      parts_.push_back(part);
    }
  }

  /// Takes it from the latest parts.
  void subtract(Amount amount) {
    for (; !parts_.empty() && parts_.back().amount <= amount; parts_.pop_back())
      amount -= parts_.back().amount;
    if (!parts_.empty()) parts_.back().amount -= amount;
  }

  /// What has not ended, until the last of it does.
  [[nodiscard]] TimedAmount total(Micros now) {
    drop_ended(now);
    TimedAmount total;
    for (const TimedAmount& part : parts_)
      total = {.amount = std::min(kMaxAmount, total.amount + part.amount),
               .until = std::max(total.until, part.until)};
    return total;
  }

 private:
  void drop_ended(Micros now) {
    std::erase_if(parts_, [now](const TimedAmount& part) { return part.until <= now; });
  }

  std::vector<TimedAmount> parts_;
};

}  // namespace sluice::detail
