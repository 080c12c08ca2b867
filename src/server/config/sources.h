#pragma once

#include <string>
#include <vector>

#include "rules/yaml_field.h"

namespace sluice::server {

/// Where an attribute's value is found in an HTTP request.
struct AttributeSource {
  enum class Kind : std::uint8_t { header, query, cookie, path, claim };

  std::string attribute;
  Kind kind = Kind::header;
  /// Of the header, parameter, cookie or claim.
  std::string name;
  /// For a path: its leading segments, where "*" stands for any; and which of them is the value.
  std::vector<std::string> segments;
  std::size_t captured = 0;
  /// The attribute is then the value's SHA-256, in hex.
  bool secret = false;

  [[nodiscard]] bool is_in_target() const { return kind == Kind::query || kind == Kind::path; }
};

/// Those that the gateway hook and the proxy give every request. Only IPv6 has `ip_group`.
inline constexpr detail::Words<6> kSupplied = {"ip", "ip_group", "method", "host", "path", "via"};

/// Null if the attribute is not among them.
const AttributeSource* find_source(std::span<const AttributeSource> sources,
                                   std::string_view attribute);

/// Throws ConfigError, as every reader in this folder does.
std::vector<AttributeSource> read_sources(const detail::YamlField& section);

/// Refuses the names of the attributes that Sluice supplies itself.
void check_attribute_name(const std::string& name, const detail::YamlField& field);

bool is_header_name(std::string_view text);
std::string read_header_name(const detail::YamlField& field);

bool looks_secret(std::string_view name);

}  // namespace sluice::server
