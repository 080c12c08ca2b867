#pragma once

#include "rules/amendments.h"
#include "rules/check.h"
#include "rules/past_overrides.h"
#include "rules/request_checks.h"
#include "rules/rule_set.h"

// The one place that says which quota a rule gives a request.
namespace sluice::detail {

/// The place among the rule's variants of the first override that holds, or else 0.
std::size_t resolve_variant(const CompiledRule& rule, const Attributes& attributes);

/// A check on the counter with this key, with the variant's numbers and no cost.
Check variant_check(const CompiledRule& rule, const CompiledRule::Variant& variant,
                    std::string key);

/// Lays over a variant's check what the request itself says of the limit, the months and its
/// member. A shadow rule passes over a value that cannot be read.
std::optional<Fault> resolve_from_request(const CompiledRule& rule,
                                          const CompiledRule::Variant& variant,
                                          const Attributes& attributes, Check& check);

/// Lays the key's stored override over its check, and then adds its credit.
void resolve_from_store(const CompiledRule& rule, const CompiledRule::Variant& variant,
                        const Amendments& amendments, Check& check);

/// Takes a credit out of the limit of a request that has waited into the next period.
void drop_ended_credit(const Amendments& amendments, Check& check);

/// A check for a counter that no request comes with.
struct KeyCheck {
  Check check;
  /// Its requests may get other numbers, by attributes that the key does not show.
  bool is_assumed = false;
};

/// `last_limit` is the one that the key's requests last got from `limit_from` or the file. Nothing
/// if the key is not the rule's.
std::optional<KeyCheck> resolve_for_key(const CompiledRule& rule, const Amendments& amendments,
                                        const std::string& key, std::optional<Amount> last_limit);

/// Gives a ticket's check the quota that its counter has under the rule as it is now.
///
/// The request's attributes are gone by then. If a reload leaves it open which override applies,
/// this takes the quota that cannot free anything too early.
void resolve_again(const CompiledRule& rule, const PastOverrides& past,
                   const Amendments& amendments, Check& check);

}  // namespace sluice::detail
