#pragma once

#include <array>
#include <deque>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "rules/yaml_tree.h"

namespace sluice::detail {

template <std::size_t N>
using Words = std::array<std::string_view, N>;

/// Where a value was reached. Through aliases, one node can be reached in many places.
struct YamlPlace {
  /// Null for the root.
  const YamlPlace* parent = nullptr;
  /// What this adds to the parent's path, like ".limit" or "[2]". May be empty.
  std::string step;
  int line = 1;
  int depth = 0;
};

/// What the fields of one file share.
struct YamlSource {
  std::string name;
  int max_depth = 16;
  std::deque<YamlNode> nodes;
  /// One for each root, and one for each value read. Aliases can make a small file huge, so these
  /// and the bytes read are limited.
  std::deque<YamlPlace> places;
  std::size_t bytes_read = 0;
};

/// A value in a YAML file that knows where it is. Every method throws ConfigError on a mismatch.
class YamlField {
 public:
  using Named = std::vector<std::pair<std::string, YamlField>>;

  YamlField(YamlSource& source, const YamlNode& root, int line)
      : source_(&source),
        node_(&root),
        place_(&source.places.emplace_back(YamlPlace{.line = line})) {}

  [[nodiscard]] bool is_map() const { return node_->kind == YamlNode::Kind::map; }
  [[nodiscard]] bool is_list() const { return node_->kind == YamlNode::Kind::list; }
  [[nodiscard]] bool is_null() const { return node_->kind == YamlNode::Kind::null; }

  [[nodiscard]] std::string text() const;
  /// The position in `choices` of this keyword, in any letter case.
  [[nodiscard]] std::size_t choice(std::span<const std::string_view> choices) const;
  /// A single value counts as a list of one.
  [[nodiscard]] std::vector<YamlField> items() const;
  /// A mapping's entries under the names that its author chose.
  [[nodiscard]] Named entries() const;
  /// A mapping's entries, each of which must be in `known`, in any letter case.
  [[nodiscard]] Named fields(std::span<const std::string_view> known) const;

  template <typename Parser>
  [[nodiscard]] auto parsed(Parser parser) const {
    const std::string value = text();
    try {
      return parser(value);
    } catch (const std::invalid_argument& error) {
      fail(error.what());
    }
  }

  /// Counts memory that a reader derives from this value against the limit on the file's expansion.
  void count_bytes(std::size_t bytes) const;

  [[nodiscard]] int line() const { return place_->line; }
  /// "file:line", for warnings.
  [[nodiscard]] std::string place() const;
  [[noreturn]] void fail(std::string_view message) const;
  /// Blames a field below this one, such as "overrides[0].limit", whether or not it is there.
  [[noreturn]] void fail_below(const std::string& field, std::string_view message) const;

 private:
  [[nodiscard]] YamlField child(const YamlNode& node, std::string step, int line) const;
  [[nodiscard]] Named named(std::span<const std::string_view> known) const;

  YamlSource* source_;
  const YamlNode* node_;
  const YamlPlace* place_;
};

/// Null if none has this name.
const YamlField* find_field(const YamlField::Named& fields, std::string_view name);
/// The same, for one that `parent` must have. `fields` are its own.
const YamlField& required_field(const YamlField& parent, const YamlField::Named& fields,
                                const std::string& name, std::string_view example);

}  // namespace sluice::detail
