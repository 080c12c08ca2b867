#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "rules/check.h"
#include "rules/condition_index.h"
#include "rules/conditions.h"
#include "rules/sharing.h"
#include "rules/shortcuts.h"
#include "rules/spec.h"

namespace sluice::detail {

/// The first attribute that an override's conditions use and the key does not; or null.
const std::string* override_attribute_outside_key(const RuleSpec& rule);

/// The name and the key attributes. A stored override applies while these stay the same.
std::string override_scope_of(const RuleSpec& rule);

/// A rule that has been checked and is ready to match.
class CompiledRule {
 public:
  /// The rule's own numbers, or those of one override.
  struct Variant {
    Conditions when;
    Quota quota;
    std::string stem;
    Shortcuts shortcuts;
    /// A hash of its own conditions, and of those that are tried before them. Tickets store it.
    /// While it stays the same, so do the requests that get these numbers.
    std::int64_t identity = 0;
  };

  /// Throws ConfigError, whose message is to follow the name of its field.
  CompiledRule(RuleSpec spec, RegexPool& regexes);

  [[nodiscard]] const RuleSpec& spec() const { return spec_; }
  /// What all its checks are labelled with, apart from what depends on the variant.
  [[nodiscard]] const Label& label() const { return label_; }
  [[nodiscard]] const BlockSteps& block_steps() const { return block_steps_; }
  [[nodiscard]] const RuleSharing& sharing() const { return sharing_; }
  [[nodiscard]] const std::string& override_scope() const { return override_scope_; }
  /// The rule's own numbers come first.
  [[nodiscard]] const std::vector<Variant>& variants() const { return variants_; }
  [[nodiscard]] bool applies_to(const Attributes& attributes) const;
  /// Its places count the overrides alone, so each is one less than that of the variant.
  [[nodiscard]] const ConditionIndex& override_index() const { return override_index_; }
  /// Whether an override's conditions use an attribute that is not in the key.
  [[nodiscard]] bool overrides_look_beyond_key() const { return overrides_look_beyond_key_; }
  /// Null if no variant has this identity.
  [[nodiscard]] const Variant* find_variant(std::int64_t identity) const;

 private:
  void identify_variants();

  RuleSpec spec_;
  Label label_{.name = spec_.name,
               .unit = spec_.unit,
               .count = spec_.count,
               .clears_on_success = spec_.clear_on_success,
               .takes_limit_from_request = spec_.limit_from.has_value(),
               .policy = spec_.policy};
  BlockSteps block_steps_;
  RuleSharing sharing_;
  std::string override_scope_ = override_scope_of(spec_);
  bool overrides_look_beyond_key_ = override_attribute_outside_key(spec_) != nullptr;
  std::vector<Variant> variants_;
  absl::flat_hash_map<std::int64_t, std::size_t> places_by_identity_;
  ConditionIndex override_index_;
};

class RuleSet {
 public:
  class Builder;

  RuleSet() = default;
  /// Throws ConfigError, naming the rule and the field.
  explicit RuleSet(const std::vector<Rule>& rules);

  [[nodiscard]] const std::vector<CompiledRule>& rules() const { return rules_; }
  [[nodiscard]] const CompiledRule* find(std::string_view name) const;
  /// The places of the rules that apply to the request, in order.
  [[nodiscard]] ConditionIndex::Places applying_to(const Attributes& attributes) const;
  /// Whether any rule has the attribute in `ignore_case`.
  [[nodiscard]] bool ignores_case_of(const std::string& attribute) const {
    return caseless_.contains(attribute);
  }

 private:
  std::vector<CompiledRule> rules_;
  absl::flat_hash_map<std::string, std::size_t> places_by_name_;
  ConditionIndex index_;
  std::set<std::string> caseless_;
};

/// Takes rules one at a time, so that a caller can say where a bad one came from.
class RuleSet::Builder {
 public:
  explicit Builder(RegexPool::Cost cost) : regexes_(cost) {}

  /// Throws ConfigError, as CompiledRule does.
  void add(RuleSpec spec);
  RuleSet finish() &&;

 private:
  RegexPool regexes_;
  RuleSet set_;
};

using RuleSetPtr = std::shared_ptr<const RuleSet>;

/// The part of a variant's identity that stands for its own conditions, wherever it is in the list.
std::int64_t conditions_in(std::int64_t identity);

/// Those that the rule reads: for its key, a condition, its limit, its anchor or its members.
std::set<std::string> attributes_of(const RuleSpec& rule);

}  // namespace sluice::detail
