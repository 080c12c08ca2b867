#include "limiter/admin/credits.h"

#include <fmt/format.h>

#include <algorithm>

#include "limiter/admin/calls.h"
#include "limiter/admin/subjects.h"
#include "rules/bounds.h"
#include "rules/keys.h"
#include "rules/names.h"
#include "rules/resolve.h"
#include "rules/shards.h"
#include "support/crypto.h"
#include "support/text.h"

namespace sluice::detail {
namespace {

/// Payment services repeat a notice for some days, and a late one must not count in the next
/// period.
constexpr Micros kIdOutlivesPeriodBy = 7 * kDay;
constexpr int kMostCreditTries = 3;

std::optional<Fault> find_credit_fault(const RuleSpec& rule, const Credit& credit) {
  if (rule.algorithm != Algorithm::fixed_window) {
    return Fault{.field = "rule",
                 .message = fmt::format("rule {} is a {}, and only a fixed_window takes credit",
                                        in_quotes(rule.name), name_of(rule.algorithm))};
  }
  if (credit.amount < 1 || credit.amount > kMaxAmount)
    return Fault{.field = "amount", .message = "amount must be a whole number from 1 to 10^15"};
  for (const std::string& name : rule.key) {
    if (!is_shown_digest(credit.attributes.find(name).value_or(""))) continue;
    const std::string field = "attributes." + name;
    return Fault{.field = field,
                 .message = field + " is a digest; a credit needs the value itself"};
  }
  return find_fault(AcquireOptions().id(std::string(credit.id)));
}

/// An attribute that the credit lacks, and that can give a request another period.
std::optional<std::string> absent_period_attribute(const CompiledRule& rule,
                                                   const std::string& stem,
                                                   const Attributes& attributes) {
  const RuleSpec& spec = rule.spec();
  if (spec.anchor_from && !attributes.find(*spec.anchor_from)) return spec.anchor_from;
  for (std::size_t i = 0; i < spec.overrides.size(); ++i) {
    if (rule.variants()[i + 1].stem == stem) continue;
    for (const ConditionSpec& condition : spec.overrides[i].when) {
      if (!attributes.find(condition.attribute)) return condition.attribute;
    }
  }
  return std::nullopt;
}

/// One credit on its way to one counter's period.
struct CreditWriter {
  const Context& context;
  const Credit& credit;
  const StatedKey& key;
  const std::string& stem;
  Check check;
  /// Matters only if the counter is not in use, and so does not know its own period.
  std::optional<std::string> absent_attribute;

  [[nodiscard]] CallStatus write() {
    // The period can end between the two steps, and the credit then belongs to the next.
    for (int tries = 0; tries < kMostCreditTries; ++tries) {
      Micros end = 0;
      if (CallStatus found = find_end_of_period(end); !found.ok()) return found;
      const Result result = ask_store(context, adding_until(end));
      const auto* amended = result.answer<Amended>();
      if (amended == nullptr) return unavailable(result);
      if (amended->verdict != Amended::Verdict::period_over)
        return conclude(amended->verdict, end - result.now);
    }
    return unavailable({.error = "each period ended before the credit could be stored"});
  }

  /// A counter in use knows its own end. Otherwise it is that of a period which began now.
  CallStatus find_end_of_period(Micros& end) {
    std::vector<OperationPtr> peeks;
    for (const Check& shard : every_shard({check}))
      peeks.push_back(make_operation(Peek{.checks = {shard}}));
    Micros now = 0;
    for (const Result& result : ask_store(context, peeks)) {
      if (result.status != Status::ok) return unavailable(result);
      now = result.now;
      if (const Micros left = result.outcomes.front().reset_after; left > 0)
        end = std::max(end, now + left);
    }
    if (end != 0) absent_attribute.reset();
    if (end == 0) end = FixedWindow().charge(check.claim.quota, now, 1).at;
    return {};
  }

  [[nodiscard]] Amend adding_until(Micros end) const {
    const std::string whose = key.subject.rule + '\n' + key.values + '\n';
    return {.table = Table::credits,
            .changes = {{.table = Table::credits,
                         .id = stem + Amendment::kSeparator + key.values,
                         .terms = {.amount = credit.amount, .ends = end}}},
            .cap = cap(),
            .once = Record{.key = "{all}#credit:" + digest(whose + std::string(credit.id)),
                           .lifetime = end - context.amendments.now() + kIdOutlivesPeriodBy}};
  }

  [[nodiscard]] std::size_t cap() const {
    return context.settings.most_amendments.at(static_cast<std::size_t>(Table::credits));
  }

  [[nodiscard]] CallStatus conclude(Amended::Verdict verdict, Micros left) const {
    if (verdict == Amended::Verdict::other_amount) {
      return call_status(Reason::id_conflict,
                         {.field = "id", .message = "id was already used with another amount"});
    }
    if (verdict == Amended::Verdict::full) {
      return call_status(
          Reason::exceeds_capacity,
          {.message = fmt::format("the store keeps credits for at most {} keys", cap())});
    }
    const bool is_new = verdict == Amended::Verdict::done;
    if (is_new) {
      context.store->log(
          LogLevel::info,
          fmt::format("credit added: {}; amount {}; for {} s; id {}", describe(key.subject),
                      credit.amount, round_up_to(left, kSecond), in_quotes(credit.id)));
    }
    await_amendments(context);
    const std::string remark =
        is_new && absent_attribute
            ? fmt::format(
                  "the key is not in use and {} was not given, so the credit is for the "
                  "period of a request without it, which ends in {} s",
                  in_quotes(*absent_attribute), round_up_to(left, kSecond))
            : "";
    return call_status(Reason::ok, {.message = remark}, is_new ? 1 : 0);
  }
};

}  // namespace

CallStatus give_credit(const Context& context, const RuleSet& rules, const Credit& credit) {
  const CompiledRule* rule = rules.find(credit.rule);
  if (rule == nullptr) return invalid(unknown_rule(rules, credit.rule));
  const Attributes& attributes = credit.attributes;
  StatedKey key;
  if (auto fault = read_stated_key(rule->spec(), attributes, key)) return invalid(*fault);
  if (auto fault = find_credit_fault(rule->spec(), credit)) return invalid(*fault);

  const CompiledRule::Variant& variant = rule->variants()[resolve_variant(*rule, attributes)];
  Check check = variant_check(*rule, variant, counter_key(rule->spec(), variant.stem, attributes));
  if (auto fault = resolve_from_request(*rule, variant, attributes, check)) return invalid(*fault);
  resolve_from_store(*rule, variant, context.amendments, check);
  check.claim.block = nullptr;
  check.label.is_bookkeeping = true;
  return CreditWriter{.context = context,
                      .credit = credit,
                      .key = key,
                      .stem = variant.stem,
                      .check = std::move(check),
                      .absent_attribute = absent_period_attribute(*rule, variant.stem, attributes)}
      .write();
}

}  // namespace sluice::detail
