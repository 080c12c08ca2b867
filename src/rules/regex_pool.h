#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <memory>
#include <string>

namespace re2 {
class RE2;
}

namespace sluice::detail {

/// Compiles the regular expressions of one set of rules, each distinct pattern once.
class RegexPool {
 public:
  /// With `capped`, patterns that would take seconds to compile are refused, alone or together.
  enum class Cost : std::uint8_t { unlimited, capped };

  explicit RegexPool(Cost cost) : cost_(cost) {}

  /// Throws ConfigError that blames `field`.
  std::shared_ptr<const re2::RE2> compile(const std::string& pattern, const std::string& field);
  /// For a pattern that was compiled before, with a flag put in front. It does not count towards
  /// the cap. If it comes out too large for RE2, it matches nothing.
  std::shared_ptr<const re2::RE2> compile_variant(const std::string& pattern);

 private:
  void check_room(std::int64_t steps, const std::string& pattern, const std::string& field) const;

  Cost cost_;
  std::int64_t steps_spent_ = 0;
  absl::flat_hash_map<std::string, std::shared_ptr<const re2::RE2>> by_pattern_;
  absl::flat_hash_map<std::string, std::shared_ptr<const re2::RE2>> variants_;
};

}  // namespace sluice::detail
