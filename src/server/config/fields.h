#pragma once

#include <string>
#include <vector>

#include "rules/conditions.h"
#include "rules/yaml_field.h"
#include "server/config/sources.h"

// Values that several of the server's sections have. Each reader throws ConfigError.
namespace sluice::server {

std::int64_t read_between(const detail::YamlField& field, std::int64_t least, std::int64_t most);

/// The `when` of a price or an upstream.
struct When {
  std::vector<detail::ConditionSpec> specs;
  detail::Conditions compiled;
  /// "file:line" of the entry that it belongs to.
  std::string place;
};

/// Reads those of one file.
struct WhenReader {
  /// `fields` are those of `entry`. Without a `when` among them, the result always holds.
  When read(const detail::YamlField& entry, const detail::YamlField::Named& fields);

  std::span<const AttributeSource> sources;
  detail::RegexPool regexes{detail::RegexPool::Cost::capped};
};

}  // namespace sluice::server
