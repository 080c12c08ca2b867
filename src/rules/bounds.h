#pragma once

#include <cstddef>

// The stated limits on rules and requests; docs/rules.md and docs/http.md repeat them.
namespace sluice::detail {

inline constexpr std::size_t kMaxNameBytes = 128;
inline constexpr std::size_t kMaxValueBytes = 4096;
inline constexpr std::size_t kMaxIdBytes = 256;
inline constexpr std::size_t kMaxAttributes = 64;
inline constexpr std::size_t kMaxUnits = 16;
inline constexpr std::size_t kMaxRules = 1000;
inline constexpr std::size_t kMaxMatchingRules = 64;
/// Of one override, credit or ban.
inline constexpr std::size_t kMaxStoredAttributeBytes = 8192;
inline constexpr std::size_t kMaxBanAttributes = 8;
inline constexpr std::size_t kMaxNoteBytes = 1024;
/// The names, values, lists and mappings of one YAML file.
inline constexpr std::size_t kMaxFileValues = 500'000;

}  // namespace sluice::detail
