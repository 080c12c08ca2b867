#pragma once

#include <absl/container/flat_hash_map.h>

#include <set>

#include "rules/yaml_field.h"

namespace sluice::server {

/// Where model APIs and most others take a key.
inline constexpr detail::Words<3> kKeyHeaders = {"Authorization", "X-Api-Key", "Api-Key"};
/// Google's SDKs use this one. A client may also send it for the upstream, beside a key for Sluice,
/// so it counts only where the others are absent.
inline constexpr std::string_view kGoogleKeyHeader = "X-Goog-Api-Key";

struct ApiKeys {
  using Grants = std::vector<std::pair<std::string, std::string>>;

  std::vector<std::string> headers{kKeyHeaders.begin(), kKeyHeaders.end()};
  bool required = true;
  /// The attributes of each key, by its SHA-256.
  absl::flat_hash_map<std::string, Grants> table;
  /// The names of all those attributes.
  std::set<std::string, std::less<>> granted;

  [[nodiscard]] const Grants* find(std::string_view key) const;
  /// Whether any key gives requests this attribute.
  [[nodiscard]] bool grants(std::string_view attribute) const;
};

ApiKeys read_api_keys(const detail::YamlField& section);

}  // namespace sluice::server
