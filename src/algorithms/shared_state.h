#pragma once

#include <absl/functional/function_ref.h>

#include <array>
#include <optional>
#include <string_view>

#include "algorithms/adaptation.h"
#include "algorithms/decide.h"
#include "algorithms/fair_shares.h"

namespace sluice::detail {

/// What `adapt` and `fair` keep beside a counter, for one claim at one instant. Every store keeps
/// it as up to three strings; docs/format.md has their layouts.
class SharedState {
 public:
  enum Part : std::uint8_t { kAdaptation, kCrowd, kMember, kParts };
  using Values = std::array<std::string_view, kParts>;
  using Save = absl::FunctionRef<void(Part, std::string value, Micros expires)>;

  /// The claim must be shared, and outlive this. A missing value is empty.
  SharedState(const Claim& claim, const Values& values, Micros now);

  /// False if one of the values was something else. It then counts as missing.
  [[nodiscard]] bool was_readable() const { return was_readable_; }
  /// With the limit in force.
  [[nodiscard]] const Quota& quota() const { return quota_; }
  /// The result lasts as long as this does.
  const ShareTerms& work_out_terms();

  /// After an acquire was decided on those terms, with the counter as that left it.
  void note_decision(const Outcome& outcome, const Counter& counter);
  /// `lease_end` is that of the lease at the mark, before the change. It is not used for a bucket.
  void note_correction(Mark mark, Amount delta, Micros lease_end);
  void note_renewal(Micros lease_end);
  /// Applies the claim's push-back, if it has any. Returns whether the limit in force has changed.
  /// `bucket` is the counter, if that is a bucket in use.
  bool note_pushback(Mark mark, const TokenBucket* bucket);

  /// Hands out the values that have changed.
  void save(Save save) const;

  static std::string value_of(const Adaptation& adaptation);

 private:
  void set_quota();
  [[nodiscard]] double burst_after_cut(const TokenBucket* bucket) const;

  const Claim* claim_;
  Micros now_;
  Quota quota_;
  Adaptation adaptation_;
  std::optional<FairShares> shares_;
  ShareTerms terms_;
  bool was_readable_ = true;
  bool has_adapted_ = false;
  bool have_shares_changed_ = false;
};

}  // namespace sluice::detail
