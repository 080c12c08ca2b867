#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "algorithms/arithmetic.h"

namespace sluice::server {

// Envoy's rate limit service, version 3, apart from how it is carried.

/// By default Envoy takes 60 KiB of headers, and each of 64 descriptors may repeat them.
inline constexpr std::size_t kMaxEnvoyMessageBytes = std::size_t{4} << 20;

/// The numbers are Envoy's.
enum class EnvoyUnit : std::uint8_t { unknown, second, minute, hour, day, month, year, week };

inline constexpr auto kEnvoyUnitNames = std::to_array<std::string_view>(
    {"unknown", "second", "minute", "hour", "day", "month", "year", "week"});

/// As envoyproxy/ratelimit counts them.
inline constexpr auto kEnvoyUnitSeconds =
    std::to_array<std::int64_t>({0, 1, 60, 3600, 86'400, 2'592'000, 31'536'000, 604'800});

struct EnvoyLimit {
  std::uint32_t requests_per_unit = 0;
  EnvoyUnit unit = EnvoyUnit::unknown;
  std::string name;

  [[nodiscard]] detail::Micros window() const {
    return kEnvoyUnitSeconds.at(static_cast<std::size_t>(unit)) * detail::kSecond;
  }
};

struct Descriptor {
  using Entries = std::vector<std::pair<std::string, std::string>>;

  Entries entries;
  std::optional<EnvoyLimit> limit;
  std::optional<std::uint64_t> hits;
  bool refund = false;
};

struct EnvoyRequest {
  std::string domain;
  std::vector<Descriptor> descriptors;
  std::uint32_t hits = 0;
};

struct DescriptorStatus {
  bool over_limit = false;
  std::optional<EnvoyLimit> limit;
  std::uint32_t remaining = 0;
  /// Only with a limit.
  std::int64_t seconds_to_reset = 0;
};

struct EnvoyReply {
  /// As an HTTP status: 200, 429, or with `error` 400, 500 or 503.
  int status = 200;
  std::string error;
  std::vector<DescriptorStatus> statuses;
  /// Whole lines, each ending in CRLF.
  std::string headers;
  std::string denial_body;
  std::string denial_type;
};

}  // namespace sluice::server
