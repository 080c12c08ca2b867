#include "rules/resolve.h"

#include <fmt/format.h>

#include <stdexcept>

#include "rules/keys.h"
#include "rules/quotas.h"
#include "rules/scalars.h"
#include "rules/shards.h"
#include "support/text.h"

namespace sluice::detail {
namespace {

using Variant = CompiledRule::Variant;

/// Whether a limit that is split into this many shards has the check's counter among them.
bool has_shard_of(const Check& check, std::int32_t shards) {
  return check.shard.count > 0 ? check.shard.number < shards && shards > 1 : shards == 1;
}

bool has_stem_of(const Variant& variant, std::string_view key) {
  return key.substr(kTagBytes).starts_with(variant.stem);
}

bool shares_counter(const Variant& variant, const Check& check) {
  return has_shard_of(check, variant.shortcuts.shards) && has_stem_of(variant, check.key);
}

bool has_same_conditions(const Variant& variant, const Check& check) {
  return conditions_in(variant.identity) == conditions_in(check.label.variant);
}

/// What a ticket still tells of its request: the values in its key, and those that its override
/// demanded.
Attributes known_attributes(const CompiledRule& rule, const Check& check) {
  Attributes known = attributes_in_key(rule.spec(), check.key);
  for (std::size_t place = 1; place < rule.variants().size(); ++place) {
    if (!has_same_conditions(rule.variants()[place], check)) continue;
    for (const ConditionSpec& condition : rule.spec().overrides[place - 1].when) {
      if (condition.match.kind == MatchSpec::Kind::equals)
        known.set(condition.attribute, condition.match.text);
    }
  }
  return known;
}

/// A bucket drains at the rate of whichever call touches it, so the lowest limit is the safe one.
/// A log forgets entries beyond its limit, so for the others it is the highest.
bool is_safer(const Quota& a, const Quota& b) {
  const bool drains =
      a.algorithm == Algorithm::token_bucket || a.algorithm == Algorithm::leaky_bucket;
  return drains ? a.limit < b.limit : a.limit > b.limit;
}

/// Among the variants that may apply to the ticket's request. Null if none has its counter.
const Variant* safest_variant(const CompiledRule& rule, const PastOverrides& past,
                              const Check& check) {
  const auto unmatched = past.tried_before(check);
  const Attributes known = known_attributes(rule, check);
  const std::vector<Variant>& variants = rule.variants();
  const Variant* safest = nullptr;
  // The overrides in order, and then the rule's own numbers.
  for (std::size_t step = 1; step <= variants.size(); ++step) {
    const bool own_numbers = step == variants.size();
    const Variant& variant = variants[own_numbers ? 0 : step];
    const std::optional<bool> holds = own_numbers ? true : variant.when.hold_given(known);
    if (holds == false || unmatched.contains(conditions_in(variant.identity))) continue;
    // Under a limit of 0 a bucket never drains, and its key would be kept for a century.
    if (shares_counter(variant, check) && variant.quota.limit > 0 &&
        (safest == nullptr || is_safer(variant.quota, safest->quota)))
      safest = &variant;
    if (holds == true || has_same_conditions(variant, check)) break;
  }
  return safest;
}

/// Tickets of release 0.1 hold their override's place in the list instead of its identity.
bool is_still_at_its_place(const CompiledRule& rule, const Check& check) {
  const auto place = static_cast<std::size_t>(check.label.variant);
  return place < rule.variants().size() && rule.variants()[place].quota == check.claim.quota;
}

/// What follows the stem in a counter's key.
std::string_view key_values(const Variant& variant, const Check& check) {
  return counter_name(check.key).substr(variant.stem.size());
}

Quota limited_to(const CompiledRule& rule, const Variant& variant, const Quota& quota, Amount limit,
                 Amount burst = -1) {
  const RuleSpec& spec = rule.spec();
  const auto place = static_cast<std::size_t>(&variant - rule.variants().data());
  return with_limit(quota, spec, place == 0 ? spec.base : spec.overrides[place - 1], limit, burst);
}

void set_quota(const CompiledRule& rule, Check& check, const Quota& quota) {
  check.claim.quota = quota;
  // How many shards there are, and how much is prefetched, follow the limit.
  if (rule.spec().shards > 1 || rule.spec().local.prefetch)
    check.label.shortcuts = make_shortcuts(rule.spec(), quota);
}

std::optional<Amount> read_limit(std::string_view unit, std::string_view text) {
  try {
    const Amount limit = parse_amount_of(unit, text);
    return limit >= 0 && limit <= kMaxAmount ? std::optional(limit) : std::nullopt;
  } catch (const std::invalid_argument&) {
    return std::nullopt;
  }
}

std::optional<Fault> unreadable(const RuleSpec& rule, const std::string& attribute,
                                std::string_view wanted) {
  if (rule.shadow) return std::nullopt;
  const std::string field = "attributes." + attribute;
  return Fault{
      .field = field,
      .message = fmt::format("{} must be {}, for rule {}", field, wanted, in_quotes(rule.name))};
}

/// The variant that the key's own values lead to, and whether other attributes could lead to
/// another.
std::pair<const Variant*, bool> variant_for_key(const CompiledRule& rule, const std::string& key) {
  const Attributes known = attributes_in_key(rule.spec(), key);
  const std::vector<Variant>& variants = rule.variants();
  const auto has_counter = [&](const Variant& variant) { return has_stem_of(variant, key); };
  const Variant& likely = variants[resolve_variant(rule, known)];
  const bool is_sure = !rule.overrides_look_beyond_key() &&
                       (variants.size() == 1 || known.names().size() == rule.spec().key.size());
  if (has_counter(likely)) return {&likely, !is_sure};
  const auto other = std::ranges::find_if(variants, has_counter);
  return {other == variants.end() || is_sure ? nullptr : &*other, true};
}

}  // namespace

std::size_t resolve_variant(const CompiledRule& rule, const Attributes& attributes) {
  const std::optional<std::size_t> found = rule.override_index().first(
      attributes,
      [&](std::size_t place) { return rule.variants()[place + 1].when.hold_for(attributes); });
  return found ? *found + 1 : 0;
}

Check variant_check(const CompiledRule& rule, const Variant& variant, std::string key) {
  const RuleSpec& spec = rule.spec();
  Check check;
  check.key = std::move(key);
  check.label = rule.label();
  check.claim.quota = variant.quota;
  check.claim.shadow = spec.shadow;
  check.claim.counts_attempts = spec.count == Count::attempts;
  check.claim.block = rule.block_steps();
  check.claim.sharing = rule.sharing().common();
  check.label.variant = variant.identity;
  check.label.shortcuts = variant.shortcuts;
  return check;
}

std::optional<Fault> resolve_from_request(const CompiledRule& rule, const Variant& variant,
                                          const Attributes& attributes, Check& check) {
  const RuleSpec& spec = rule.spec();
  if (spec.fair) check.claim.sharing = rule.sharing().of_request(attributes);
  if (const auto text = spec.limit_from ? attributes.find(*spec.limit_from) : std::nullopt) {
    const std::optional<Amount> limit = read_limit(spec.unit, *text);
    if (!limit) return unreadable(spec, *spec.limit_from, "a whole number from 0 to 10^15");
    set_quota(rule, check, limited_to(rule, variant, check.claim.quota, *limit));
    check.label.source = LimitSource::request;
  }
  if (const auto text = spec.anchor_from ? attributes.find(*spec.anchor_from) : std::nullopt) {
    Calendar& calendar = check.claim.quota.calendar;
    const std::optional<std::int64_t> anchor = calendar.zone->read_anchor(*text);
    if (!anchor) {
      return unreadable(
          spec, *spec.anchor_from,
          "a date like 2026-01-31, a time like 2026-01-31T09:30:00Z, or Unix seconds");
    }
    calendar.anchor = *anchor;
  }
  return std::nullopt;
}

void resolve_from_store(const CompiledRule& rule, const Variant& variant,
                        const Amendments& amendments, Check& check) {
  if (amendments.size(Table::overrides) + amendments.size(Table::credits) == 0) return;
  const std::string_view values = key_values(variant, check);
  if (const auto stored = amendments.find(Table::overrides, rule.override_scope(), values)) {
    set_quota(rule, check,
              limited_to(rule, variant, check.claim.quota, stored->amount, stored->burst));
    check.label.source = LimitSource::stored;
  }
  if (const auto credit = amendments.find(Table::credits, variant.stem, values)) {
    Quota quota = check.claim.quota;
    check.label.credit = std::min(credit->amount, kMaxAmount - quota.limit);
    check.label.credit_ends = credit->ends;
    quota.limit += check.label.credit;
    set_quota(rule, check, quota);
  }
}

void drop_ended_credit(const Amendments& amendments, Check& check) {
  if (check.label.credit > 0 && amendments.now() >= check.label.credit_ends)
    check.claim.quota.limit -= std::exchange(check.label.credit, 0);
}

std::optional<KeyCheck> resolve_for_key(const CompiledRule& rule, const Amendments& amendments,
                                        const std::string& key, std::optional<Amount> last_limit) {
  const auto [variant, may_be_another] = variant_for_key(rule, key);
  if (variant == nullptr) return std::nullopt;
  Check check = variant_check(rule, *variant, key);
  if (last_limit) set_quota(rule, check, limited_to(rule, *variant, variant->quota, *last_limit));
  resolve_from_store(rule, *variant, amendments, check);
  const bool is_known = last_limit || check.label.source == LimitSource::stored;
  return KeyCheck{.check = std::move(check),
                  .is_assumed = !is_known && (may_be_another || rule.spec().limit_from)};
}

void resolve_again(const CompiledRule& rule, const PastOverrides& past,
                   const Amendments& amendments, Check& check) {
  // The limit matters to the end of a lease only if push-back cuts it.
  if ((check.is_lease() && !check.claim.adapts()) || is_still_at_its_place(rule, check)) return;
  const Variant* variant = rule.find_variant(check.label.variant);
  if (variant == nullptr) variant = safest_variant(rule, past, check);
  if (variant == nullptr || !has_stem_of(*variant, check.key)) return;

  Quota quota = variant->quota;
  quota.calendar.anchor = check.claim.quota.calendar.anchor;
  const std::string_view values = key_values(*variant, check);
  if (const auto stored = amendments.find(Table::overrides, rule.override_scope(), values)) {
    quota = limited_to(rule, *variant, quota, stored->amount, stored->burst);
  } else if (check.label.source != LimitSource::file && rule.spec().limit_from) {
    // Only the request knew its limit, so the ticket's stands.
    return;
  }
  const std::int32_t shards = rule.spec().shadow ? 1 : usable_shards(quota, rule.spec().shards);
  if (quota.limit == 0 || !has_shard_of(check, shards)) return;
  // A lease keeps the length that its holder renews by.
  if (check.is_lease()) quota.window = check.claim.quota.window;
  if (check.shard.count > 0) {
    set_shard_quota(check, quota, shards);
  } else {
    check.claim.quota = quota;
  }
}

}  // namespace sluice::detail
