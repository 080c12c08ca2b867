#include "rules/sharing.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <cmath>

#include "rules/bounds.h"
#include "rules/keys.h"
#include "rules/rule_set.h"
#include "sluice/error.h"
#include "support/bytes.h"
#include "support/crypto.h"
#include "support/text.h"

namespace sluice::detail {
namespace {

/// Refuses the options under which neither the shares nor the limit in force have a stated bound.
void check_companions(const RuleSpec& rule, const char* option) {
  const auto refuse_if = [option](bool clashes, const std::string& complaint) {
    if (clashes) throw ConfigError(option, complaint);
  };
  const LocalSpec& local = rule.local;
  refuse_if(!can_be_shared(rule.algorithm),
            "is for token_bucket and concurrency; use one of those, or remove it");
  refuse_if(rule.shards > 1, "needs the whole count in one place; remove it, or shards");
  refuse_if(local.guard || local.prefetch || local.denials.count() > 0,
            "needs every request to reach the shared counter; remove it, or local");
  refuse_if(rule.count == Count::attempts,
            "would let denied requests use up the limit; remove it, or count: attempts");
  refuse_if(rule.block.has_value(), "would be blocked for everyone at once; remove it, or block");
  refuse_if(rule.clear_on_success,
            "would be cleared for everyone at once; remove it, or clear_on_success");
  refuse_if(rule.limit_from && rule.key.empty(),
            "needs one limit for each counter, but with limit_from and no key each request could "
            "state another; add a key, or remove limit_from");
  if (const std::string* attribute = override_attribute_outside_key(rule)) {
    refuse_if(true, fmt::format("needs one limit for each counter, but an override depends on {}, "
                                "which is not in the key; add it to the key, or use another rule",
                                in_quotes(*attribute)));
  }
}

Adapting adapting_of(const RuleSpec& rule, const AdaptSpec& adapt) {
  check_companions(rule, "adapt");
  if (adapt.floor && (*adapt.floor < 1 || *adapt.floor >= rule.base.limit.value_or(0)))
    throw ConfigError("adapt.floor", "must be at least 1, and below the rule's limit");
  return {.floor = adapt.floor.value_or(0)};
}

Membership common_membership(const RuleSpec& rule, const FairSpec& fair) {
  check_companions(rule, "fair");
  if (fair.by.empty() || fair.by.size() > kMaxNameBytes)
    throw ConfigError("fair.by", "must name an attribute, like by: team");
  if (std::ranges::count(rule.key, fair.by) > 0) {
    throw ConfigError("fair",
                      fmt::format("{} is in the key, so each of its values has a counter of "
                                  "its own and nothing is shared; take it out of the key",
                                  in_quotes(fair.by)));
  }
  const bool is_in_range = fair.headroom >= 0 && fair.headroom <= 0.5;
  if (!is_in_range) throw ConfigError("fair.headroom", "must be from 0% to 50%");
  return {.headroom = std::llround(fair.headroom * Membership::kWholeCapacity)};
}

}  // namespace

RuleSharing::RuleSharing(const RuleSpec& rule) {
  if (!rule.fair && !rule.adapt) return;
  Sharing sharing;
  if (rule.adapt) sharing.adapt = adapting_of(rule, *rule.adapt);
  if (rule.fair) {
    sharing.fair = common_membership(rule, *rule.fair);
    by_ = rule.fair->by;
    for (const auto& [value, weight] : rule.fair->weights) {
      const std::string field = "fair.weights." + value;
      const bool is_in_range = weight >= 0.001 && weight <= 1e6;
      if (!is_in_range) throw ConfigError(field, "must be a number from 0.001 to 1000000");
      const std::int64_t thousandths = std::llround(weight * Membership::kUsualWeight);
      if (!weights_.emplace(member_name(by_, value), thousandths).second)
        throw ConfigError(field, "is given twice; remove one");
    }
  }
  common_ = std::make_shared<const Sharing>(std::move(sharing));
}

SharingPtr RuleSharing::of_request(const Attributes& attributes) const {
  const std::optional<std::string_view> value = key_value(attributes, by_);
  if (!value) return common_;
  if (*missing_ < kMissingBeforeWarning) *missing_ = kMissingBeforeWarning;
  return of_member(member_name(by_, *value));
}

std::optional<std::string> RuleSharing::note_missing_member() const {
  if (*missing_ >= kMissingBeforeWarning) return std::nullopt;
  if (++*missing_ != kMissingBeforeWarning) return std::nullopt;
  return fmt::format(
      "fair: none of its first {} requests had the attribute {}, so nothing is shared yet",
      kMissingBeforeWarning, in_quotes(by_));
}

SharingPtr RuleSharing::of_member(std::string name) const {
  if (name.empty()) return common_;
  auto sharing = std::make_shared<Sharing>(*common_);
  Membership& member = sharing->fair.emplace(common_->fair.value_or(Membership()));
  if (const auto weight = weights_.find(name); weight != weights_.end())
    member.weight = weight->second;
  member.id = ByteReader(sha256(name)).integer(6);
  member.name = std::move(name);
  return sharing;
}

std::string member_name(std::string_view attribute, std::string_view value) {
  std::string name;
  append_key_value(name, attribute, value);
  shorten_key_values(name, 0);
  return name;
}

std::array<std::string, 3> shared_keys(const Check& check) {
  const auto& [adapt, fair] = *check.claim.sharing;
  return {adapt ? check.key + "#adapt" + adapt->account : "", fair ? check.key + "#fair" : "",
          fair ? check.key + "#member" + fair->name : ""};
}

std::optional<SharedKey> read_shared_key(const std::string& key) {
  static const RE2 form("(.*)#(adapt|fair|member)(|:[^:]*)");
  std::string counter;
  std::string kind;
  std::string name;
  if (!RE2::FullMatch(key, form, &counter, &kind, &name)) return std::nullopt;
  return SharedKey{.counter = std::move(counter),
                   .member = kind == "member" ? std::optional(std::move(name)) : std::nullopt};
}

}  // namespace sluice::detail
