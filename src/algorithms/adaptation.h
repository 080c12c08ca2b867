#pragma once

#include <algorithm>
#include <cmath>

#include "algorithms/sharing.h"

namespace sluice::detail {

/// A limit that follows the upstream. Push-back cuts it to 0.7. It then rises along a cubic curve,
/// as TCP's CUBIC does: slowly near the limit at which it was cut, and fast beyond that.
///
/// All doubles, so that lua/adaptation.lua gets the same results.
struct Adaptation {
  /// How long it takes to be back at `peak`.
  static constexpr double kRecovery = 20e6;
  static constexpr double kForgottenAfter = 90e6;
  static constexpr double kShortestEpisode = 0.5e6;
  /// A provider's bucket stays low for a while after the rate has fallen enough.
  static constexpr double kShortestEpisodeIfLow = 5e6;

  /// The limit in force before the last cut.
  double peak = 0;
  double cut_at = 0;
  double rises_from = 0;
  double paused_until = 0;
  /// For a bucket, the burst in force. 0 stands for the rule's.
  double burst = 0;

  [[nodiscard]] double expires_at() const {
    return peak == 0 ? 0 : std::max(rises_from + kForgottenAfter, paused_until);
  }

  [[nodiscard]] Amount limit(Amount ceiling, Amount floor, double now) const {
    if (now >= expires_at()) return ceiling;
    double x = (std::max(0.0, now - rises_from) / kRecovery) - 1;
    if (x > 0) x *= 2;
    const double rising = std::floor(peak * (10 + (3 * x * x * x)) / 10);
    const auto least = static_cast<double>(floor > 0 ? floor : std::max<Amount>(1, ceiling / 100));
    return static_cast<Amount>(std::min(static_cast<double>(ceiling), std::max(least, rising)));
  }

  /// A call that was admitted before the last cut says nothing of the limit since then.
  /// Returns whether this is a cut.
  bool push_back(Pushback pushback, Amount in_force, double admitted_at, double now) {
    if (pushback.pause > 0)
      paused_until = std::max(paused_until, now + static_cast<double>(pushback.pause));
    const bool is_low = pushback.kind == Pushback::Kind::running_low;
    if (admitted_at <= cut_at || now < cut_at + (is_low ? kShortestEpisodeIfLow : kShortestEpisode))
      return false;
    peak = static_cast<double>(in_force);
    cut_at = now;
    rises_from = std::max(now, paused_until);
    return true;
  }
};

}  // namespace sluice::detail
