#include "rules/warnings.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "support/text.h"

namespace sluice::detail {
namespace {

using Warn = std::function<void(std::string_view field, const std::string& complaint)>;

bool is_settled_later(const RuleSpec& rule) {
  return rule.algorithm == Algorithm::concurrency || rule.count == Count::successes ||
         rule.count == Count::failures || rule.unit != kRequests || rule.adapt;
}

bool is_enforced_queue(const RuleSpec& rule) {
  return rule.algorithm == Algorithm::leaky_bucket && !rule.shadow;
}

bool heeds_case(const MatchSpec& match) {
  using enum MatchSpec::Kind;
  if (match.kind == regex) return !match.text.starts_with("(?i)");
  return match.kind == equals || match.kind == prefix ||
         std::ranges::any_of(match.parts, heeds_case);
}

void warn_of_ignored_case(const RuleSpec& rule, const Warn& warn) {
  for (const std::string& attribute : rule.ignore_case) {
    const auto tests_it = [&](const OverrideSpec& numbers) {
      return std::ranges::any_of(numbers.when, [&](const ConditionSpec& condition) {
        return condition.attribute == attribute && heeds_case(condition.match);
      });
    };
    if (!tests_it(rule.base) && std::ranges::none_of(rule.overrides, tests_it)) continue;
    warn("ignore_case", fmt::format("a condition sees {} as it is given, so another spelling can "
                                    "miss it; use a regex that starts with (?i)",
                                    in_quotes(attribute)));
  }
}

bool has_route(const MatchSpec& match) {
  return match.kind == MatchSpec::Kind::route ||
         (match.kind != MatchSpec::Kind::negate && std::ranges::any_of(match.parts, has_route));
}

void warn_of_route_in_key(const RuleSpec& rule, const Warn& warn) {
  for (const ConditionSpec& condition : rule.base.when) {
    if (!has_route(condition.match) || std::ranges::count(rule.key, condition.attribute) == 0)
      continue;
    warn("key", fmt::format("each spelling of {} that the route matches gets a counter of its own; "
                            "take it out of the key, or key by a segment declared under attributes",
                            in_quotes(condition.attribute)));
  }
}

void warn_of_shards(const CompiledRule& rule, const Warn& warn) {
  const RuleSpec& spec = rule.spec();
  const auto& variants = rule.variants();
  const auto too_small = std::ranges::find_if(variants, [&](const CompiledRule::Variant& variant) {
    return variant.quota.capacity() > 0 && variant.shortcuts.shards < spec.shards;
  });
  if (too_small != variants.end()) {
    warn("shards", fmt::format("a limit or burst of {0} fills only {0} of the {1} shards, and "
                               "changing it can forget what was used; use fewer shards",
                               too_small->shortcuts.shards, spec.shards));
  }
  if (spec.shards > 1 && spec.unit != kRequests && spec.algorithm != Algorithm::concurrency) {
    warn("shards",
         "an overrun that a settlement records is debt in one shard only, and the "
         "others go on admitting");
  }
  if (spec.shards > 1 && spec.limit_from) {
    warn("shards",
         "a limit from limit_from is divided among the shards too, so one that changes for a key "
         "can forget what was used, or be passed; remove one of them");
  }
  if (const std::string* attribute =
          spec.shards > 1 ? override_attribute_outside_key(spec) : nullptr) {
    warn("shards", fmt::format("an override depends on {}, which is not in the key, so requests "
                               "with different limits share a counter and the lower limit can be "
                               "passed; add it to the key",
                               in_quotes(*attribute)));
  }
}

void warn_of_prefetch(const CompiledRule& rule, const Warn& warn) {
  const auto idle = std::ranges::find_if(rule.variants(), [](const CompiledRule::Variant& variant) {
    return variant.quota.capacity() > 0 &&
           variant.shortcuts.prefetch < 2 * Amount{variant.shortcuts.shards};
  });
  if (idle == rule.variants().end()) return;
  const Shortcuts& shortcuts = idle->shortcuts;
  warn("local.prefetch",
       shortcuts.shards > 1
           ? fmt::format("holding at most {} leaves some of the {} shards without a block; give it "
                         "at least {}",
                         shortcuts.prefetch, shortcuts.shards, 2 * shortcuts.shards)
           : "has no effect where it may hold only 1; give it a number, like prefetch: 10");
}

void warn_of_repeated_overrides(const CompiledRule& rule, const Warn& warn) {
  absl::flat_hash_map<std::int64_t, std::size_t> places;
  for (std::size_t place = 0; place < rule.spec().overrides.size(); ++place) {
    const auto [first, is_new] =
        places.emplace(conditions_in(rule.variants()[place + 1].identity), place);
    if (is_new) continue;
    warn(fmt::format("overrides[{}]", place),
         fmt::format("never applies, because overrides[{}] has the same conditions; remove one",
                     first->second));
    return;
  }
}

/// The first other rule that passes the test and is sure to meet this one in some request.
const RuleSpec* companion(const RuleSet& rules, const RuleSpec& rule,
                          bool (*test)(const RuleSpec&)) {
  for (const CompiledRule& compiled : rules.rules()) {
    const RuleSpec& other = compiled.spec();
    if (&other != &rule && test(other) && (rule.base.when.empty() || other.base.when.empty()))
      return &other;
  }
  return nullptr;
}

void warn_of_companions(const RuleSet& rules, const RuleSpec& rule, const Warn& warn) {
  if (const RuleSpec* other =
          rule.local.prefetch ? companion(rules, rule, is_settled_later) : nullptr) {
    warn("local.prefetch", fmt::format("is not used for requests that also match {}, because "
                                       "those take a ticket",
                                       in_quotes(other->name)));
  }
  if (const RuleSpec* other =
          is_enforced_queue(rule) ? companion(rules, rule, is_enforced_queue) : nullptr;
      other != nullptr && other < &rule) {
    warn("algorithm",
         fmt::format("a request that also matches {} waits for the later of two turns, "
                     "so only one of the queues keeps its spacing",
                     in_quotes(other->name)));
  }
}

}  // namespace

std::vector<RuleWarning> find_warnings(const RuleSet& rules) {
  std::vector<RuleWarning> warnings;
  for (std::size_t place = 0; place < rules.rules().size(); ++place) {
    const CompiledRule& rule = rules.rules()[place];
    const RuleSpec& spec = rule.spec();
    const Warn warn = [&](std::string_view field, const std::string& complaint) {
      warnings.push_back(
          {.rule = place,
           .message = fmt::format("rule {}: {}: {}", in_quotes(spec.name), field, complaint)});
    };
    warn_of_ignored_case(spec, warn);
    warn_of_route_in_key(spec, warn);
    warn_of_repeated_overrides(rule, warn);
    if (spec.shadow) {
      const LocalSpec& local = spec.local;
      if (spec.shards > 1) warn("shards", "has no effect while the rule is a shadow");
      if (local.guard || local.prefetch || local.denials.count() > 0)
        warn("local", "has no effect while the rule is a shadow");
      continue;
    }
    warn_of_shards(rule, warn);
    if (spec.local.prefetch) warn_of_prefetch(rule, warn);
    warn_of_companions(rules, spec, warn);
  }
  return warnings;
}

}  // namespace sluice::detail
