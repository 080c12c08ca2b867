#pragma once

#include <yaml-cpp/yaml.h>

#include <array>
#include <map>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace sluice::detail {

template <std::size_t N>
using Words = std::array<std::string_view, N>;

/// What the fields of one file share.
struct YamlSource {
  std::string name;
  int max_depth = 16;
  /// The line of each field read so far, by path.
  std::map<std::string, int> lines;
  /// Aliases can make a small file huge, so the values read are counted.
  std::size_t values_read = 0;
  std::size_t bytes_read = 0;
};

/// A value in a YAML file that knows where it is. Every method throws ConfigError on a mismatch.
class YamlField {
 public:
  using Named = std::vector<std::pair<std::string, YamlField>>;

  YamlField(YamlSource& source, const YAML::Node& root) : source_(&source), node_(root) {}
  YamlField(const YamlField&) = default;
  // Assigning a YAML::Node would write through to the document.
  YamlField& operator=(const YamlField&) = delete;

  [[nodiscard]] bool is_map() const { return node_.IsMap(); }
  [[nodiscard]] bool is_list() const { return node_.IsSequence(); }
  [[nodiscard]] bool is_null() const { return node_.IsNull(); }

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

  /// "file:line", for warnings.
  [[nodiscard]] std::string place() const { return source_->name + ":" + std::to_string(line_); }
  [[noreturn]] void fail(std::string_view message) const;
  /// Blames a field below this one, such as "overrides[0].limit", whether or not it is there.
  [[noreturn]] void fail_below(const std::string& field, std::string_view message) const;

 private:
  [[nodiscard]] std::string path_to(const std::string& name) const;
  [[nodiscard]] YamlField child(const YAML::Node& node, std::string path, int line) const;
  [[nodiscard]] Named named(std::span<const std::string_view> known) const;

  YamlSource* source_;
  YAML::Node node_;
  std::string path_;
  int line_ = 1;
  int depth_ = 0;
};

}  // namespace sluice::detail
