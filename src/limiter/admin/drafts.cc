#include "limiter/admin/drafts.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "limiter/admin/subjects.h"
#include "rules/bounds.h"
#include "rules/keys.h"
#include "rules/names.h"
#include "support/access.h"
#include "support/text.h"

namespace sluice::detail {
namespace {

using Lifetime = std::optional<std::chrono::milliseconds>;

Fault wrong(const std::string& field, std::string_view complaint) {
  return {.field = field, .message = fmt::format("{} {}", field, complaint)};
}

std::optional<Fault> set_end(Lifetime lifetime, Micros now, Amendment& amendment) {
  if (!lifetime) return std::nullopt;
  if (lifetime->count() < 0 || lifetime->count() > kLongestWait / kMillisecond)
    return wrong("for_ms", "must be from 0 to 100 years; leave it out for no end");
  amendment.removes = amendment.removes || lifetime->count() == 0;
  amendment.terms.ends = now + (lifetime->count() * kMillisecond);
  return std::nullopt;
}

std::optional<Fault> find_number_fault(const StoredOverride& item) {
  for (const auto& [field, value] : {std::pair("limit", item.limit()), {"burst", item.burst()}}) {
    if (value && (*value < 0 || *value > kMaxAmount))
      return wrong(field, "must be a whole number from 0 to 10^15");
  }
  return std::nullopt;
}

std::optional<Fault> address(const RuleSpec& rule, const StoredOverride& item, Draft& draft) {
  StatedKey key;
  if (auto fault = read_stated_key(rule, item.attributes(), key)) return fault;
  draft.amendment.id = override_scope_of(rule) + Amendment::kSeparator + key.values;
  draft.amendment.details = write_subject(key.subject);
  for (const auto& [name, value] : Access::data(item.attributes())) {
    if (name != kIpGroup && std::ranges::count(rule.key, name) == 0) {
      draft.remark = fmt::format("attribute {} is not in the key of rule {}, and was ignored",
                                 in_quotes(name), in_quotes(rule.name));
    }
  }
  return std::nullopt;
}

/// An override outlives its rule, and is then removed by the name and attributes that it is listed
/// with.
bool addresses_leftover(const StoredOverride& item, const Amendments& known, Draft& draft) {
  return draft.amendment.removes &&
         !address({.name = item.rule(), .key = item.attributes().names()}, item, draft) &&
         known.contains(Table::overrides, draft.amendment.id);
}

}  // namespace

std::optional<Fault> draft_of(const StoredOverride& item, const RuleSet& rules,
                              const Amendments& known, Draft& draft) {
  if (auto fault = find_number_fault(item)) return fault;
  draft.amendment = {
      .table = Table::overrides,
      .removes = !item.limit(),
      .terms = {.amount = item.limit().value_or(0), .burst = item.burst().value_or(-1)}};
  if (auto fault = set_end(item.lifetime(), known.now(), draft.amendment)) return fault;
  if (addresses_leftover(item, known, draft)) return std::nullopt;

  const CompiledRule* rule = rules.find(item.rule());
  if (rule == nullptr) return unknown_rule(rules, item.rule());
  if (const Algorithm algorithm = rule->spec().algorithm;
      item.burst() && algorithm != Algorithm::token_bucket)
    return wrong("burst", fmt::format("belongs to token_bucket, not {}", name_of(algorithm)));
  return address(rule->spec(), item, draft);
}

std::optional<Fault> draft_of(const Ban& item, const RuleSet& rules, const Amendments& known,
                              Draft& draft) {
  const auto& attributes = Access::data(item.attributes());
  if (attributes.empty()) return wrong("attributes", "is empty, which would ban every request");
  if (attributes.size() > kMaxBanAttributes)
    return wrong("attributes", fmt::format("has more than {} entries", kMaxBanAttributes));
  if (auto fault = find_subject_fault(item.attributes())) return fault;
  if (item.note().size() > kMaxNoteBytes)
    return wrong("note", fmt::format("is longer than {} bytes", kMaxNoteBytes));

  Subject subject{.note = item.note()};
  for (const auto& [name, value] : attributes)
    subject.attributes.set(name, shown_value(name, value, rules.ignores_case_of(name)));
  draft.amendment = {
      .table = Table::bans, .id = ban_id(subject.attributes), .details = write_subject(subject)};
  if (auto fault = set_end(item.lifetime(), known.now(), draft.amendment)) return fault;
  // It may have been set before a rule began to ignore the case of one of its attributes.
  if (draft.amendment.removes && known.contains(Table::bans, ban_id(item.attributes())))
    draft.amendment.id = ban_id(item.attributes());
  return std::nullopt;
}

}  // namespace sluice::detail
