#include "rules/rule_set.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>

#include "rules/bounds.h"
#include "rules/keys.h"
#include "rules/lockouts.h"
#include "rules/quotas.h"
#include "sluice/error.h"
#include "support/access.h"
#include "support/bytes.h"
#include "support/crypto.h"
#include "support/text.h"

namespace sluice::detail {
namespace {

void check_name(const std::string& name, const std::string& field) {
  if (name.empty() || name.size() > kMaxNameBytes || !is_utf8(name) ||
      std::ranges::any_of(name, [](unsigned char c) { return absl::ascii_iscntrl(c); })) {
    throw ConfigError(
        field, fmt::format("must be one line of UTF-8 text, 1 to {} bytes long", kMaxNameBytes));
  }
}

void check_key(const std::vector<std::string>& key) {
  if (key.size() > kMaxAttributes) {
    throw ConfigError("key", fmt::format("has more than {} attributes", kMaxAttributes));
  }
  for (const std::string& attribute : key) {
    check_name(attribute, "key");
    if (std::ranges::count(key, attribute) > 1) {
      throw ConfigError("key", fmt::format("names {} twice; remove one", in_quotes(attribute)));
    }
  }
}

void check_attribute_options(const RuleSpec& rule) {
  for (const std::string& attribute : rule.ignore_case) {
    if (std::ranges::count(rule.key, attribute) > 0) continue;
    throw ConfigError("ignore_case",
                      fmt::format("{} is not in the rule's key; list the key attributes whose "
                                  "case does not matter, like ignore_case: [email]",
                                  in_quotes(attribute)));
  }
  if (rule.limit_from) check_name(*rule.limit_from, "limit_from");
  if (rule.anchor_from) check_name(*rule.anchor_from, "anchor_from");
  if (rule.anchor_from && rule.anchor_from == rule.limit_from)
    throw ConfigError("anchor_from", "names the same attribute as limit_from; change one");
}

// An identity is a 1, then 36 bits for the variant's own conditions, then these for the earlier
// ones. The 1 keeps it apart from the small numbers that tickets of release 0.1 hold instead.
constexpr int kEarlierBits = 25;
constexpr int kOwnBits = 36;

void write_match(ByteWriter& out, const MatchSpec& match) {
  out.varint(static_cast<int>(match.kind)).text(match.text).varint(std::ssize(match.parts));
  for (const MatchSpec& part : match.parts) write_match(out, part);
}

/// A sum, so that the order of the conditions does not matter.
std::uint64_t hash_of(const std::vector<ConditionSpec>& conditions) {
  std::uint64_t sum = 0;
  for (const ConditionSpec& condition : conditions) {
    ByteWriter out;
    write_match(out.text(condition.attribute), condition.match);
    sum += static_cast<std::uint64_t>(ByteReader(sha256(out.take())).integer(7));
  }
  return sum;
}

std::int64_t identity_of(std::uint64_t own, std::uint64_t earlier) {
  const auto low_bits = [](std::uint64_t hash, int bits) {
    return static_cast<std::int64_t>(hash % (std::uint64_t{1} << bits));
  };
  return (((std::int64_t{1} << kOwnBits) + low_bits(own, kOwnBits)) << kEarlierBits) +
         low_bits(earlier, kEarlierBits);
}

}  // namespace

const std::string* override_attribute_outside_key(const RuleSpec& rule) {
  for (const OverrideSpec& numbers : rule.overrides) {
    for (const ConditionSpec& condition : numbers.when) {
      if (std::ranges::count(rule.key, condition.attribute) == 0) return &condition.attribute;
    }
  }
  return nullptr;
}

std::string override_scope_of(const RuleSpec& rule) {
  std::string scope;
  append_escaped(scope, rule.name);
  for (const std::string& attribute : rule.key) append_escaped(scope += ':', attribute);
  return scope;
}

std::int64_t conditions_in(std::int64_t identity) { return identity >> kEarlierBits; }

CompiledRule::CompiledRule(RuleSpec spec, RegexPool& regexes) : spec_(std::move(spec)) {
  check_name(spec_.name, "name");
  check_name(spec_.unit, "unit");
  check_key(spec_.key);
  check_attribute_options(spec_);
  if (spec_.algorithm == Algorithm::concurrency && spec_.count != Count::admitted) {
    throw ConfigError("count", "concurrency counts only admitted calls; remove it");
  }
  const auto add_variant = [&](const OverrideSpec& numbers, const std::string& path) {
    const Quota quota = make_quota(spec_, numbers, path);
    variants_.push_back({.when = Conditions(numbers.when, path + "when", regexes),
                         .quota = quota,
                         .stem = key_stem(spec_, quota),
                         .shortcuts = make_shortcuts(spec_, quota)});
  };
  variants_.reserve(1 + spec_.overrides.size());
  add_variant(spec_.base, "");
  std::vector<const ConditionIndex::When*> whens;
  for (const OverrideSpec& numbers : spec_.overrides) {
    const std::string path = fmt::format("overrides[{}].", variants_.size() - 1);
    if (numbers.when.empty()) {
      throw ConfigError(path + "when", "is missing; say which requests get these numbers");
    }
    add_variant(numbers, path);
    whens.push_back(&numbers.when);
  }
  override_index_ = ConditionIndex(whens);
  identify_variants();
  check_lockout(spec_);
  block_steps_ = block_steps_of(spec_);
  sharing_ = RuleSharing(spec_);
}

void CompiledRule::identify_variants() {
  std::uint64_t earlier = 0;
  // The rule's own numbers apply only after every override has been tried.
  for (std::size_t step = 1; step <= variants_.size(); ++step) {
    const std::size_t place = step % variants_.size();
    const std::uint64_t own = place == 0 ? 0 : hash_of(spec_.overrides[place - 1].when);
    variants_[place].identity = identity_of(own, earlier);
    places_by_identity_.emplace(variants_[place].identity, place);
    earlier += own;
  }
}

bool CompiledRule::applies_to(const Attributes& attributes) const {
  return variants_.front().when.hold_for(attributes);
}

const CompiledRule::Variant* CompiledRule::find_variant(std::int64_t identity) const {
  const auto found = places_by_identity_.find(identity);
  return found == places_by_identity_.end() ? nullptr : &variants_[found->second];
}

RuleSet::RuleSet(const std::vector<Rule>& rules) {
  Builder builder(RegexPool::Cost::unlimited);
  for (const Rule& rule : rules) {
    try {
      builder.add(*Access::impl(rule));
    } catch (const ConfigError& error) {
      throw ConfigError(error.field(), fmt::format("rule {}: {}: {}", in_quotes(rule.name()),
                                                   error.field(), error.what()));
    }
  }
  *this = std::move(builder).finish();
}

const CompiledRule* RuleSet::find(std::string_view name) const {
  const auto found = places_by_name_.find(absl::string_view(name.data(), name.size()));
  return found == places_by_name_.end() ? nullptr : &rules_[found->second];
}

ConditionIndex::Places RuleSet::applying_to(const Attributes& attributes) const {
  return index_.all(attributes,
                    [&](std::size_t place) { return rules_[place].applies_to(attributes); });
}

void RuleSet::Builder::add(RuleSpec spec) {
  const std::size_t place = set_.rules_.size();
  if (place == kMaxRules) {
    throw ConfigError("rules", fmt::format("there are more than {}; use overrides", kMaxRules));
  }
  if (set_.find(spec.name) != nullptr) {
    throw ConfigError("name", "another rule has this name; rename one");
  }
  const CompiledRule& rule = set_.rules_.emplace_back(std::move(spec), regexes_);
  set_.places_by_name_.emplace(rule.spec().name, place);
  set_.caseless_.insert(rule.spec().ignore_case.begin(), rule.spec().ignore_case.end());
}

RuleSet RuleSet::Builder::finish() && {
  std::vector<const ConditionIndex::When*> whens;
  whens.reserve(set_.rules_.size());
  for (const CompiledRule& rule : set_.rules_) whens.push_back(&rule.spec().base.when);
  set_.index_ = ConditionIndex(whens);
  return std::move(set_);
}

std::set<std::string> attributes_of(const RuleSpec& rule) {
  std::set<std::string> names(rule.key.begin(), rule.key.end());
  if (rule.limit_from) names.insert(*rule.limit_from);
  if (rule.anchor_from) names.insert(*rule.anchor_from);
  if (rule.fair) names.insert(rule.fair->by);
  for (const ConditionSpec& condition : rule.base.when) names.insert(condition.attribute);
  for (const OverrideSpec& numbers : rule.overrides) {
    for (const ConditionSpec& condition : numbers.when) names.insert(condition.attribute);
  }
  return names;
}

}  // namespace sluice::detail
