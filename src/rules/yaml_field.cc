#include "rules/yaml_field.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "rules/bounds.h"
#include "rules/scalars.h"
#include "sluice/error.h"
#include "support/text.h"

namespace sluice::detail {
namespace {

constexpr std::size_t kMaxValues = 500'000;
constexpr std::size_t kMaxExpandedBytes = std::size_t{32} << 20;

int line_of(const YAML::Node& node) { return node.Mark().line + 1; }

[[noreturn]] void blame(const YamlSource& source, int line, const std::string& path,
                        std::string_view message) {
  throw ConfigError(path, fmt::format("{}:{}: {}{}{}", source.name, line, path,
                                      path.empty() ? "" : ": ", message));
}

}  // namespace

void YamlField::fail(std::string_view message) const { blame(*source_, line_, path_, message); }

void YamlField::fail_below(const std::string& field, std::string_view message) const {
  const std::string path = path_to(field);
  for (std::string near = path; near.size() > path_.size(); near.resize(near.rfind('.'))) {
    if (const auto found = source_->lines.find(near); found != source_->lines.end()) {
      blame(*source_, found->second, path, message);
    }
    if (near.find('.') == std::string::npos) break;
  }
  blame(*source_, line_, path, message);
}

std::string YamlField::path_to(const std::string& name) const {
  return path_.empty() ? name : path_ + "." + name;
}

YamlField YamlField::child(const YAML::Node& node, std::string path, int line) const {
  if (depth_ == source_->max_depth)
    fail(fmt::format("is nested more than {} deep", source_->max_depth));
  if (++source_->values_read > kMaxValues || source_->bytes_read > kMaxExpandedBytes) {
    fail(fmt::format("the file expands to more than {} values or 32 MiB", kMaxValues));
  }
  YamlField field(*source_, node);
  field.path_ = std::move(path);
  field.line_ = line;
  field.depth_ = depth_ + 1;
  source_->lines.emplace(field.path_, line);
  return field;
}

std::string YamlField::text() const {
  if (is_null()) fail("has no value; give one, or remove it");
  if (!node_.IsScalar()) fail("must be a single value, not a list or mapping");
  if (node_.Tag().size() > 1 && node_.Tag().starts_with('!')) {
    fail(fmt::format("YAML reads {} as a tag; put the value in quotes", in_quotes(node_.Tag())));
  }
  source_->bytes_read += node_.Scalar().size();
  if (!is_utf8(node_.Scalar())) fail("is not UTF-8; save the file as UTF-8");
  return node_.Scalar();
}

std::size_t YamlField::choice(std::span<const std::string_view> choices) const {
  const std::string word = as_keyword(text());
  const auto found = std::ranges::find(choices, word);
  if (found == choices.end()) {
    fail(fmt::format("{} is unknown; {}", in_quotes(text()), suggestion(word, choices)));
  }
  return static_cast<std::size_t>(found - choices.begin());
}

std::vector<YamlField> YamlField::items() const {
  std::vector<YamlField> items;
  if (is_null()) return items;
  if (!is_list()) return {child(node_, path_ + "[0]", line_)};
  for (const YAML::Node& item : node_) {
    items.push_back(child(item, fmt::format("{}[{}]", path_, items.size()), line_of(item)));
  }
  return items;
}

YamlField::Named YamlField::entries() const { return named({}); }

YamlField::Named YamlField::fields(std::span<const std::string_view> known) const {
  return named(known);
}

YamlField::Named YamlField::named(std::span<const std::string_view> known) const {
  if (!is_map()) fail("must be a mapping of name: value pairs, with a space after each colon");
  Named own;
  Named merged;
  std::set<std::string> seen;
  for (const auto& pair : node_) {
    const YamlField key = child(pair.first, path_, line_of(pair.first));
    const std::string written = key.text();
    if (written == "<<") {
      for (const YamlField& base : child(pair.second, path_, key.line_).items()) {
        for (auto& entry : child(base.node_, path_, base.line_).named(known))
          merged.push_back(entry);
      }
      continue;
    }
    const std::string name = known.empty() ? written : as_keyword(written);
    const bool showable = name.size() <= kMaxNameBytes && name.find('\n') == std::string::npos;
    const YamlField value =
        child(pair.second, path_to(showable ? name : in_quotes(name)), key.line_);
    if (!known.empty() && std::ranges::find(known, name) == known.end()) {
      value.fail(fmt::format("unknown field {}; {}", in_quotes(written), suggestion(name, known)));
    }
    if (!seen.insert(name).second) value.fail("is a duplicate: it is given twice; remove one");
    source_->lines[value.path_] = value.line_;
    own.emplace_back(name, value);
  }
  for (const auto& entry : merged) {
    if (seen.insert(entry.first).second) own.push_back(entry);
  }
  return own;
}

}  // namespace sluice::detail
