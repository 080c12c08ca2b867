#include "limiter/admin/usage.h"

#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "limiter/admin/calls.h"
#include "limiter/admin/limit_notes.h"
#include "limiter/admin/subjects.h"
#include "rules/keys.h"
#include "rules/resolve.h"
#include "rules/shards.h"
#include "support/crypto.h"
#include "support/text.h"

namespace sluice::detail {
namespace {

constexpr std::size_t kItemsInAPage = 1000;
constexpr int kMostScansForAPage = 250;
/// Decisions wait behind the peeks that are on their way.
constexpr std::size_t kMostPeeksAtOnce = 512;

std::string write_cursor(const ScanKeys::Place& place) {
  return to_base64url(fmt::format("{}{}", place.server, place.cursor));
}

std::optional<ScanKeys::Place> read_cursor(std::string_view cursor) {
  static const RE2 form(R"((\{\w{1,8}\})(\d+))");
  ScanKeys::Place place;
  const bool is_good = cursor.empty() || RE2::FullMatch(from_base64url(cursor).value_or(""), form,
                                                        &place.server, &place.cursor);
  return is_good ? std::optional(place) : std::nullopt;
}

Attributes shown_attributes(const RuleSpec& rule, std::string_view key) {
  const std::vector<std::string> values =
      absl::StrSplit(std::string(values_of(counter_name(key))), ':');
  Attributes attributes;
  // Values that are too long together have one digest.
  for (std::size_t i = 0; i < rule.key.size(); ++i)
    attributes.set(rule.key[i], percent_decoded(values[std::min(i, values.size() - 1)]));
  return attributes;
}

/// A key that a scan found.
struct FoundKey {
  /// Of the counter, also if it was one of the keys beside it that was found.
  std::string key;
  bool is_block = false;
  bool is_adaptation = false;
  std::optional<std::string> member;
  std::optional<Amount> last_limit;
  KeyCheck whole;
  /// The counter itself, or all its shards.
  Checks parts;
};

/// Reads the counters that scans find.
class UsageReader {
 public:
  UsageReader(const Context& context, const CompiledRule& rule, double above)
      : context_(context), rule_(rule), above_(above) {}

  std::vector<KeyUsage> items;
  CallStatus status;

  void read(const std::vector<std::string>& keys) {
    std::vector<FoundKey> found;
    for (const std::string& key : keys) {
      const auto has_suffix = [&](std::string_view suffix) { return key.ends_with(suffix); };
      if (has_suffix(LimitNotes::kSuffix)) continue;
      if (const std::optional<SharedKey> shared = read_shared_key(key)) {
        if (shared->member && rule_.spec().fair)
          found.push_back({.key = shared->counter, .member = shared->member});
        // A lowered limit outlasts a counter that has nothing in use.
        if (key.ends_with("#adapt") && rule_.spec().adapt)
          found.push_back({.key = shared->counter, .is_adaptation = true});
        continue;
      }
      const bool is_block = has_suffix(kBlockSuffix);
      found.push_back({.key = key.substr(0, key.size() - (is_block ? kBlockSuffix.size() : 0)),
                       .is_block = is_block});
    }
    if (rule_.spec().limit_from) read_notes(found);
    std::vector<Check> parts;
    for (FoundKey& one : found) {
      resolve(one);
      parts.insert(parts.end(), one.parts.begin(), one.parts.end());
    }
    const std::vector<Outcome> outcomes = peek(std::move(parts));
    std::span<const Outcome> rest(outcomes);
    for (const FoundKey& one : found) {
      if (!status.ok()) return;
      if (!one.member) add_item(one, rest.first(one.parts.size()));
      if (one.member && !one.parts.empty()) add_member(one, *one.member, rest.front());
      rest = rest.subspan(one.parts.size());
    }
  }

 private:
  /// One outcome for each check. A failure sets `status`.
  std::vector<Outcome> peek(std::vector<Check> checks) {
    std::vector<Outcome> outcomes;
    while (outcomes.size() < checks.size() && status.ok()) {
      std::vector<OperationPtr> peeks;
      for (std::size_t i = outcomes.size(); i < checks.size() && peeks.size() < kMostPeeksAtOnce;
           ++i)
        peeks.push_back(make_operation(Peek{.checks = {std::move(checks[i])}}));
      for (const Result& result : ask_store(context_, peeks)) {
        if (result.status != Status::ok) status = unavailable(result);
        outcomes.push_back(result.outcomes.empty() ? Outcome() : result.outcomes.front());
      }
    }
    outcomes.resize(checks.size());
    return outcomes;
  }

  void read_notes(std::vector<FoundKey>& found) {
    std::vector<Check> notes;
    notes.reserve(found.size());
    for (const FoundKey& one : found) notes.push_back(LimitNotes::reading(one.key));
    const std::vector<Outcome> outcomes = peek(std::move(notes));
    for (std::size_t i = 0; i < found.size(); ++i)
      found[i].last_limit = LimitNotes::limit_in(outcomes[i]);
  }

  /// Leaves it without parts if it is left over from an earlier form of the rule.
  void resolve(FoundKey& found) const {
    const std::string whole_key = std::string(tag_of(found.key)).append(counter_name(found.key));
    std::optional<KeyCheck> whole =
        resolve_for_key(rule_, context_.amendments, whole_key, found.last_limit);
    if (!whole) return;
    found.whole = std::move(*whole);
    Check& check = found.whole.check;
    check.label.is_bookkeeping = true;
    if (found.member) check.claim.sharing = rule_.sharing().of_member(*found.member);
    // An assumed limit may fill fewer shards than the real one.
    if (found.whole.is_assumed && whole_key != found.key)
      check.label.shortcuts.shards = static_cast<std::int32_t>(rule_.spec().shards);
    found.parts = every_shard({check});
  }

  void add_item(const FoundKey& found, std::span<const Outcome> outcomes) {
    KeyUsage item;
    auto& data = Access::data(item);
    Standing standing;
    for (std::size_t i = 0; i < outcomes.size(); ++i) {
      const Outcome& outcome = outcomes[i];
      const Amount used = found.parts[i].claim.quota.used_with(outcome.remaining, outcome.excess);
      // Of all the keys of one counter, only its block or its first shard in use lists it.
      const bool is_first_in_use = data.used == 0 && !data.blocked && (used > 0 || outcome.blocked);
      if (is_first_in_use && (found.parts[i].key != found.key || outcome.blocked != found.is_block))
        return;
      data.used += used;
      data.remaining += outcome.remaining;
      standing = outcome.standing;
      if (standing.paused) data.reset_after = std::chrono::microseconds(outcome.retry_after);
      data.reset_after = std::max(data.reset_after, std::chrono::microseconds(outcome.reset_after));
      data.blocked = outcome.blocked;
    }
    const Quota quota = standing.in_force(found.whole.check.claim.quota);
    // The peek was made as the common member, which may not be allowed all that is left.
    if (rule_.spec().fair && quota.limit > 0 && !standing.paused)
      data.remaining = std::max<Amount>(0, quota.unused_room() - data.used);
    const bool is_listed_here = found.is_adaptation
                                    ? data.used == 0 && (standing.withheld > 0 || standing.paused)
                                    : data.used > 0;
    if (!data.blocked &&
        (!is_listed_here || (!standing.paused && fullness(data.used, quota) < above_)))
      return;
    data.attributes = shown_attributes(rule_.spec(), found.key);
    data.limit = quota.limit;
    data.limit_assumed = found.whole.is_assumed;
    items.push_back(std::move(item));
  }

  void add_member(const FoundKey& found, const std::string& name, const Outcome& outcome) {
    const Standing& standing = outcome.standing;
    const auto in_force =
        static_cast<double>(found.whole.check.claim.quota.limit - standing.withheld);
    const double share = std::round(standing.share * 1e6) / 1e6;
    if (static_cast<double>(standing.member_used) < above_ * share * in_force) return;
    KeyUsage item;
    auto& data = Access::data(item);
    data = {.attributes = shown_attributes(rule_.spec(), found.key),
            .limit = std::llround(share * in_force),
            .used = standing.member_used,
            .remaining = outcome.remaining,
            .reset_after = std::chrono::microseconds(outcome.reset_after),
            .limit_assumed = found.whole.is_assumed,
            .share = share};
    if (!name.empty()) data.attributes.set(rule_.sharing().by(), percent_decoded(name.substr(1)));
    items.push_back(std::move(item));
  }

  static double fullness(Amount used, const Quota& quota) {
    if (quota.limit == 0 || quota.unused_room() == 0) return HUGE_VAL;
    return static_cast<double>(used) / static_cast<double>(quota.unused_room());
  }

  const Context& context_;
  const CompiledRule& rule_;
  double above_;
};

}  // namespace

Page<KeyUsage> list_usage(const Context& context, const RuleSet& rules, std::string_view rule,
                          double above, std::string_view cursor) {
  const CompiledRule* compiled = rules.find(rule);
  if (compiled == nullptr) return make_page<KeyUsage>(invalid(unknown_rule(rules, rule)));
  if (!std::isfinite(above) || above < 0) {
    return make_page<KeyUsage>(
        invalid({.field = "above", .message = "above must be a fraction of the limit, like 0.8"}));
  }
  std::optional<ScanKeys::Place> place = read_cursor(cursor);
  if (!place) return bad_cursor<KeyUsage>();

  std::string prefix;
  append_escaped(prefix, rule);
  prefix += ':';
  UsageReader reader(context, *compiled, above);
  for (int scans = 0; place && scans < kMostScansForAPage && reader.items.size() < kItemsInAPage;
       ++scans) {
    const Result result = ask_store(context, ScanKeys{.prefix = prefix, .place = *place});
    const auto* some = result.answer<SomeKeys>();
    if (some == nullptr) return make_page<KeyUsage>(unavailable(result));
    reader.read(some->keys);
    if (!reader.status.ok()) return make_page<KeyUsage>(reader.status);
    place = some->next;
  }
  return make_page({}, std::move(reader.items), place ? write_cursor(*place) : "");
}

}  // namespace sluice::detail
