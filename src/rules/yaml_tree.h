#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

namespace sluice::detail {

/// A value as it is written. YAML::Node is not used, since it takes several times the memory.
struct YamlNode {
  enum class Kind : std::uint8_t { null, scalar, tagged_scalar, list, map };

  Kind kind = Kind::null;
  int line = 1;
  /// A scalar's text, or a tagged scalar's tag.
  std::string text;
  /// A list's items, or a mapping's keys and values in turn. An alias points at its anchor's node,
  /// so nodes may be shared and may form a circle.
  std::vector<const YamlNode*> children;
};

/// Returns the root of each document with content, or else one null node.
/// `nodes` owns the trees. Throws ConfigError that starts with `source` and the line.
std::vector<const YamlNode*> parse_yaml(std::string_view yaml, std::string_view source,
                                        std::deque<YamlNode>& nodes);

}  // namespace sluice::detail
