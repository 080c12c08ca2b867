#include "limiter/admin/changes.h"

#include <absl/container/flat_hash_map.h>
#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "limiter/admin/calls.h"
#include "limiter/admin/drafts.h"
#include "limiter/admin/subjects.h"
#include "support/text.h"

namespace sluice::detail {
namespace {

constexpr std::size_t kMostBytesInOnePiece = 65'536;

std::string log_line(const Amendment& change, Micros now) {
  const Subject subject = read_subject(change.details);
  const bool is_ban = change.table == Table::bans;
  std::string line = is_ban ? "ban" : "override";
  if (change.removes) return line + " removed: " + describe(subject);
  line += " set: " + describe(subject);
  const Terms& terms = change.terms;
  if (!is_ban) line += fmt::format("; limit {}", terms.amount);
  if (terms.burst >= 0) line += fmt::format(", burst {}", terms.burst);
  line += terms.ends == 0 ? "; no end"
                          : fmt::format("; for {} s", round_up_to(terms.ends - now, kSecond));
  return subject.note.empty() ? line : line + "; note " + in_quotes(subject.note);
}

/// One list of changes on its way into one table.
class TableWriter {
 public:
  TableWriter(const Context& context, Table table) : context_(context), table_(table) {}

  /// A later change to the same id replaces the earlier.
  void add(Amendment change) {
    const auto [place, is_new] = places_.try_emplace(change.id, changes_.size());
    (is_new ? changes_.emplace_back() : changes_[place->second]) = std::move(change);
  }

  CallStatus write(std::string remark) {
    // Removals go first, so that a list which fits the cap in the end fits it on the way.
    std::ranges::partition(changes_, &Amendment::removes);
    if (!fits()) sweep();
    if (!fits()) return full();
    CallStatus status = call_status(Reason::ok, {.message = std::move(remark)});
    for (std::span rest(changes_); !rest.empty() && status.ok();) {
      const std::span piece = first_piece(rest);
      const Result result = send(piece);
      if (const auto* amended = result.answer<Amended>(); amended == nullptr) {
        status = interrupted(unavailable(result), rest.size());
      } else if (amended->verdict == Amended::Verdict::full) {
        status = interrupted(full(), rest.size());
      } else {
        log(piece, *amended, result.now);
      }
      rest = rest.subspan(piece.size());
    }
    if (status.reason() != Reason::store_unavailable) await_amendments(context_);
    Access::data(status).changed = changed_;
    return status;
  }

 private:
  [[nodiscard]] std::size_t cap() const {
    return context_.settings.most_amendments.at(static_cast<std::size_t>(table_));
  }

  [[nodiscard]] bool fits() const {
    const Amendments& known = context_.amendments;
    const std::size_t before = known.size(table_);
    if (before + changes_.size() <= cap()) return true;
    std::size_t after = before;
    for (const Amendment& change : changes_)
      after = after + (change.removes ? 0 : 1) - (known.contains(table_, change.id) ? 1 : 0);
    return after <= std::max(before, cap());
  }

  /// Has the store remove all that have ended.
  void sweep() {
    for (bool has_more = true; has_more;) {
      const Result result = send({});
      const auto* amended = result.answer<Amended>();
      has_more = amended != nullptr && amended->swept > 0;
    }
    await_amendments(context_);
  }

  static std::span<Amendment> first_piece(std::span<Amendment> changes) {
    std::size_t count = 0;
    for (std::size_t bytes = 0;
         count < std::min(changes.size(), Amend::kMostChanges) && bytes < kMostBytesInOnePiece;
         ++count)
      bytes += changes[count].id.size() + changes[count].details.size();
    return changes.first(count);
  }

  Result send(std::span<const Amendment> piece) {
    return ask_store(context_,
                     Amend{.table = table_, .changes = {piece.begin(), piece.end()}, .cap = cap()});
  }

  void log(std::span<const Amendment> piece, const Amended& amended, Micros now) {
    for (const std::size_t place : amended.changed)
      context_.store->log(LogLevel::info, log_line(piece[place], now));
    changed_ += std::ssize(amended.changed);
  }

  [[nodiscard]] CallStatus full() const {
    return call_status(
        Reason::exceeds_capacity,
        {.message = fmt::format("the store keeps at most {} {}; remove some first", cap(),
                                table_ == Table::bans ? "bans" : "overrides")});
  }

  [[nodiscard]] CallStatus interrupted(CallStatus status, std::size_t unsent) const {
    if (unsent < changes_.size()) {
      Access::data(status).message +=
          fmt::format("; {} of the {} items are stored, and the list is safe to send again",
                      changes_.size() - unsent, changes_.size());
    }
    return status;
  }

  const Context& context_;
  Table table_;
  std::vector<Amendment> changes_;
  absl::flat_hash_map<std::string, std::size_t> places_;
  std::int64_t changed_ = 0;
};

template <typename Item>
CallStatus set_items(const Context& context, const RuleSet& rules, Table table,
                     const std::vector<Item>& items) {
  TableWriter writer(context, table);
  std::string remark;
  for (std::size_t place = 0; place < items.size(); ++place) {
    Draft draft;
    if (auto fault = draft_of(items[place], rules, context.amendments, draft)) {
      const std::string start = items.size() > 1 ? fmt::format("[{}].", place) : "";
      return invalid({.field = start + fault->field, .message = start + fault->message});
    }
    if (remark.empty()) remark = std::move(draft.remark);
    writer.add(std::move(draft.amendment));
  }
  return writer.write(std::move(remark));
}

}  // namespace

CallStatus set_overrides(const Context& context, const RuleSet& rules,
                         const std::vector<StoredOverride>& items) {
  return set_items(context, rules, Table::overrides, items);
}

CallStatus set_bans(const Context& context, const RuleSet& rules, const std::vector<Ban>& items) {
  return set_items(context, rules, Table::bans, items);
}

}  // namespace sluice::detail
