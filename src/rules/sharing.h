#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "rules/check.h"
#include "sluice/request.h"

namespace sluice::detail {

/// A rule's `fair` and `adapt`, checked.
class RuleSharing {
 public:
  RuleSharing() = default;
  /// Throws ConfigError.
  explicit RuleSharing(const RuleSpec& rule);

  /// For a request of the common member. Null if the rule has neither option.
  [[nodiscard]] const SharingPtr& common() const { return common_; }
  /// The rest need a rule with `fair`.
  [[nodiscard]] const std::string& by() const { return by_; }
  [[nodiscard]] SharingPtr of_request(const Attributes& attributes) const;
  [[nodiscard]] SharingPtr of_member(std::string name) const;
  /// Counts a request without the attribute. Returns a warning once, if many have come and none had
  /// it, as when its name is mistyped.
  [[nodiscard]] std::optional<std::string> note_missing_member() const;

 private:
  static constexpr int kMissingBeforeWarning = 100;

  std::string by_;
  /// kMissingBeforeWarning once a request has had the attribute.
  std::shared_ptr<std::atomic<int>> missing_ = std::make_shared<std::atomic<int>>(0);
  SharingPtr common_;
  absl::flat_hash_map<std::string, std::int64_t> weights_;
};

/// The attribute's value as it ends a key. It is at most kMaxMemberBytes long.
std::string member_name(std::string_view attribute, std::string_view value);
inline constexpr std::size_t kMaxMemberBytes = 128;

/// The keys beside a shared check's counter, in the order of SharedState::Part. Those that it does
/// not need are empty.
std::array<std::string, 3> shared_keys(const Check& check);

/// What one of those keys is for.
struct SharedKey {
  std::string counter;
  /// Set for a member's record.
  std::optional<std::string> member;
};
/// Nothing for any other key.
std::optional<SharedKey> read_shared_key(const std::string& key);

}  // namespace sluice::detail
