#include "replay/rule_text.h"

#include <absl/strings/str_replace.h>
#include <yaml-cpp/yaml.h>

#include "rules/scalars.h"
#include "rules/yaml_file.h"

namespace sluice::replay {
namespace {

/// A copy without anchors, which would clash where it is pasted.
YAML::Node plain_copy(const detail::YamlField& field) {
  if (field.is_null()) return YAML::Node(YAML::NodeType::Null);
  if (!field.is_map() && !field.is_list()) return YAML::Node(field.text());
  YAML::Node copy(field.is_map() ? YAML::NodeType::Map : YAML::NodeType::Sequence);
  copy.SetStyle(YAML::EmitterStyle::Flow);
  if (field.is_map()) {
    // The names are distinct, and operator[] would compare each with all before it.
    for (const auto& [name, value] : field.entries()) copy.force_insert(name, plain_copy(value));
  } else {
    for (const detail::YamlField& item : field.items()) copy.push_back(plain_copy(item));
  }
  return copy;
}

void write_suggested_rule(Report& report, const detail::YamlField& item) {
  YAML::Node rule;
  for (const auto& [name, value] : item.entries())
    rule[detail::as_keyword(name)] = plain_copy(value);
  const auto found = std::ranges::find(report.rules, rule["name"].Scalar(), &RuleReport::name);
  if (found == report.rules.end() || !found->suggestion) return;
  rule["limit"] = found->suggestion->limit;
  if (found->suggestion->burst) rule["burst"] = *found->suggestion->burst;
  found->suggested_yaml = "  - " + absl::StrReplaceAll(YAML::Dump(rule), {{"\n", "\n    "}}) + "\n";
}

}  // namespace

void write_suggested_rules(Report& report, std::string_view rules_yaml) {
  detail::YamlSource source;
  const detail::YamlField root = detail::only_document(rules_yaml, source);
  for (const auto& [name, section] : root.fields(detail::kSections)) {
    if (name != "rules") continue;
    for (const detail::YamlField& item : section.items()) write_suggested_rule(report, item);
  }
}

}  // namespace sluice::replay
