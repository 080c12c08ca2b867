#include "store/memory/amendment_tables.h"

#include <absl/strings/numbers.h>

#include <algorithm>

namespace sluice::detail {
namespace {

constexpr std::size_t kMostInOneRead = 500;
constexpr std::size_t kJournalLength = 1000;

}  // namespace

Amended AmendmentTables::amend(const Amend& amend, Micros now, std::vector<Amendment>& journalled) {
  Amended amended;
  const Entries& entries = entries_of(amend.table);
  for (; amended.swept < Amend::kMostChanges && !entries.by_end.empty() &&
         entries.by_end.begin()->first <= now;
       ++amended.swept) {
    put({.table = amend.table, .id = entries.by_end.begin()->second, .removes = true}, now,
        journalled);
  }
  amended.verdict = check(amend, now);
  if (amended.verdict != Amended::Verdict::done) return amended;

  for (std::size_t place = 0; place < amend.changes.size(); ++place) {
    Amendment change = amend.changes[place];
    if (amend.once) {
      credited_.put(amend.once->key, change.terms.amount, now + amend.once->lifetime);
      const auto old = entries.by_id.find(change.id);
      if (old != entries.by_id.end() && !old->second.first.has_ended(now))
        change.terms.amount = std::min(kMaxAmount, change.terms.amount + old->second.first.amount);
    }
    if (put(std::move(change), now, journalled)) amended.changed.push_back(place);
  }
  return amended;
}

Amended::Verdict AmendmentTables::check(const Amend& amend, Micros now) {
  using enum Amended::Verdict;
  if (amend.once) {
    credited_.review_one(now);
    credited_.review_one(now);
    const Terms& credit = amend.changes.front().terms;
    if (const auto* earlier = credited_.find_live(amend.once->key, now))
      return earlier->value == credit.amount ? repeated : other_amount;
    if (credit.has_ended(now)) return period_over;
  }
  const auto& by_id = entries_of(amend.table).by_id;
  std::size_t size = by_id.size();
  for (const Amendment& change : amend.changes)
    size = size + (change.removes ? 0 : 1) - by_id.count(change.id);
  return size > std::max(amend.cap, by_id.size()) ? full : done;
}

bool AmendmentTables::put(Amendment change, Micros now, std::vector<Amendment>& journalled) {
  Entries& entries = entries_of(change.table);
  std::pair entry(change.terms, std::exchange(change.details, {}));
  const auto old = entries.by_id.find(change.id);
  const bool existed = old != entries.by_id.end();
  if (change.removes ? !existed : existed && old->second == entry) return false;
  const bool was_in_force = existed && !old->second.first.has_ended(now);
  if (existed) {
    entries.by_end.erase({old->second.first.ends, change.id});
    entries.by_id.erase(old);
  }
  if (!change.removes) {
    entries.by_id.emplace(change.id, std::move(entry));
    if (change.terms.ends != 0) entries.by_end.emplace(change.terms.ends, change.id);
  }
  journal_.push_back(change);
  if (journal_.size() > kJournalLength) {
    journal_.pop_front();
    ++forgotten_;
  }
  return !journalled.emplace_back(std::move(change)).removes || was_in_force;
}

SomeAmendments AmendmentTables::list(const ListAmendments& list) const {
  const auto& by_id = tables_.at(static_cast<std::size_t>(list.table)).by_id;
  SomeAmendments some;
  auto next = by_id.upper_bound(list.after);
  for (; next != by_id.end() && some.items.size() < kMostInOneRead; ++next) {
    const auto& [terms, details] = next->second;
    some.items.push_back(
        {.table = list.table, .id = next->first, .terms = terms, .details = details});
    some.place = next->first;
  }
  some.has_more = next != by_id.end();
  return some;
}

SomeAmendments AmendmentTables::follow(const FollowJournal& follow) const {
  const std::size_t end = forgotten_ + journal_.size();
  SomeAmendments some{.place = end == 0 ? "" : std::to_string(end)};
  std::size_t read = 0;
  if (follow.after.empty()) return some;
  if (!absl::SimpleAtoi(follow.after, &read) || read <= forgotten_ || read > end)
    return {.is_lost = true};
  some.items.assign(journal_.begin() + static_cast<std::ptrdiff_t>(read - forgotten_),
                    journal_.end());
  return some;
}

}  // namespace sluice::detail
