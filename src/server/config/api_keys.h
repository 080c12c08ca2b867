#pragma once

#include <absl/container/flat_hash_map.h>

#include "rules/yaml_field.h"

namespace sluice::server {

/// Where model APIs and most others take a key.
inline constexpr detail::Words<3> kKeyHeaders = {"Authorization", "X-Api-Key", "Api-Key"};

struct ApiKeys {
  using Grants = std::vector<std::pair<std::string, std::string>>;

  std::vector<std::string> headers{kKeyHeaders.begin(), kKeyHeaders.end()};
  bool required = true;
  /// The attributes of each key, by its SHA-256.
  absl::flat_hash_map<std::string, Grants> table;

  [[nodiscard]] const Grants* find(std::string_view key) const;
};

ApiKeys read_api_keys(const detail::YamlField& section);

}  // namespace sluice::server
