#pragma once

#include <filesystem>
#include <functional>

#include "rules/rule_set.h"
#include "rules/yaml_field.h"
#include "sluice/rule.h"

namespace sluice::detail {

/// The sections of a rules file. The library reads only the first; the others are the server's.
inline constexpr Words<9> kSections = {"rules", "attributes",  "api_keys",
                                       "jwt",   "ipv6_prefix", "denial",
                                       "proxy", "prices",      "upstreams"};

struct RulesSection {
  std::vector<Rule> rules;
  RuleSetPtr compiled;
  /// "file:line" for each rule.
  std::vector<std::string> places;
  /// Each starts with its file and line.
  std::vector<std::string> warnings;
};

// Each throws ConfigError.

/// The bytes of a file of up to 4 MiB.
std::string read_small_file(const std::filesystem::path& file);
/// The same, without the byte order mark and the white space that editors put around a secret.
std::string read_secret_file(const std::filesystem::path& file);
/// The root of the text's one document. It is valid while `source` lives.
YamlField only_document(std::string_view yaml, YamlSource& source);
/// The roots of all its documents that have content.
std::vector<YamlField> all_documents(std::string_view yaml, YamlSource& source);
/// `prepare` may change each `when` before it is compiled.
RulesSection read_rules(const YamlField& root,
                        const std::function<void(std::vector<ConditionSpec>&)>& prepare = {});
/// The value of a `when`.
std::vector<ConditionSpec> read_conditions(const YamlField& field);

}  // namespace sluice::detail
