#include "rules/yaml_field.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <set>

#include "rules/bounds.h"
#include "rules/scalars.h"
#include "sluice/error.h"
#include "support/text.h"

namespace sluice::detail {
namespace {

constexpr std::size_t kMaxExpandedBytes = std::size_t{32} << 20;

/// Like ".rules[0].limit".
std::string path_of(const YamlPlace& place) {
  return place.parent == nullptr ? "" : path_of(*place.parent) + place.step;
}

/// What follows the place's own path in `path`. Nothing if `path` does not start with it.
std::optional<std::string_view> path_after(const YamlPlace& place, std::string_view path) {
  if (place.parent == nullptr) return path;
  const std::optional<std::string_view> rest = path_after(*place.parent, path);
  if (!rest || !rest->starts_with(place.step)) return std::nullopt;
  return rest->substr(place.step.size());
}

[[noreturn]] void blame(const YamlSource& source, int line, std::string path,
                        std::string_view message) {
  if (path.starts_with('.')) path.erase(0, 1);
  throw ConfigError(path, fmt::format("{}:{}: {}{}{}", source.name, line, path,
                                      path.empty() ? "" : ": ", message));
}

const YamlPlace* root_of(const YamlPlace& place) {
  return place.parent == nullptr ? &place : root_of(*place.parent);
}

}  // namespace

std::string YamlField::place() const { return fmt::format("{}:{}", source_->name, place_->line); }

void YamlField::fail(std::string_view message) const {
  blame(*source_, place_->line, path_of(*place_), message);
}

void YamlField::fail_below(const std::string& field, std::string_view message) const {
  const std::string path = path_of(*place_) + "." + field;
  // The line is that of the nearest field that was read on the way there.
  int line = place_->line;
  std::size_t shortest_rest = field.size();
  for (const YamlPlace& place : source_->places) {
    const auto rest = place.step.empty() ? std::nullopt : path_after(place, path);
    if (!rest || rest->size() > shortest_rest || !(rest->empty() || rest->starts_with('.')) ||
        root_of(place) != root_of(*place_))
      continue;
    shortest_rest = rest->size();
    line = place.line;
  }
  blame(*source_, line, path, message);
}

void YamlField::count_bytes(std::size_t bytes) const {
  source_->bytes_read += bytes;
  if (source_->bytes_read > kMaxExpandedBytes) fail("the file expands to more than 32 MiB");
}

YamlField YamlField::child(const YamlNode& node, std::string step, int line) const {
  if (place_->depth == source_->max_depth)
    fail(fmt::format("is nested more than {} deep", source_->max_depth));
  if (source_->places.size() > kMaxFileValues)
    fail(fmt::format("the file expands to more than {} values", kMaxFileValues));
  YamlField field = *this;
  field.node_ = &node;
  field.place_ = &source_->places.emplace_back(YamlPlace{
      .parent = place_, .step = std::move(step), .line = line, .depth = place_->depth + 1});
  return field;
}

std::string YamlField::text() const {
  if (is_null()) fail("has no value; give one, or remove it");
  if (is_list() || is_map()) fail("must be a single value, not a list or mapping");
  if (node_->kind == YamlNode::Kind::tagged_scalar)
    fail(fmt::format("YAML reads {} as a tag; put the value in quotes", in_quotes(node_->text)));
  count_bytes(node_->text.size());
  if (!is_utf8(node_->text)) fail("is not UTF-8; save the file as UTF-8");
  return node_->text;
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
  if (!is_list()) return {child(*node_, "[0]", place_->line)};
  for (const YamlNode* item : node_->children)
    items.push_back(child(*item, fmt::format("[{}]", items.size()), item->line));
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
  for (std::size_t i = 0; i + 1 < node_->children.size(); i += 2) {
    const YamlNode& key = *node_->children[i];
    const YamlNode& content = *node_->children[i + 1];
    const std::string written = child(key, "", key.line).text();
    if (written == "<<") {
      for (const YamlField& base : child(content, "", key.line).items()) {
        for (auto& entry : child(*base.node_, "", base.place_->line).named(known))
          merged.push_back(entry);
      }
      continue;
    }
    const std::string name = known.empty() ? written : as_keyword(written);
    const bool showable = name.size() <= kMaxNameBytes && name.find('\n') == std::string::npos;
    const YamlField value = child(content, "." + (showable ? name : in_quotes(name)), key.line);
    if (!known.empty() && std::ranges::find(known, name) == known.end()) {
      value.fail(fmt::format("unknown field {}; {}", in_quotes(written), suggestion(name, known)));
    }
    if (!seen.insert(name).second) value.fail("is a duplicate: it is given twice; remove one");
    own.emplace_back(name, value);
  }
  for (const auto& entry : merged) {
    if (seen.insert(entry.first).second) own.push_back(entry);
  }
  return own;
}

const YamlField* find_field(const YamlField::Named& fields, std::string_view name) {
  const auto found = std::ranges::find(fields, name, &YamlField::Named::value_type::first);
  return found == fields.end() ? nullptr : &found->second;
}

const YamlField& required_field(const YamlField& parent, const YamlField::Named& fields,
                                const std::string& name, std::string_view example) {
  if (const YamlField* field = find_field(fields, name)) return *field;
  parent.fail_below(name, fmt::format("is missing; add one, like {}: {}", name, example));
}

}  // namespace sluice::detail
