#include "limiter/admin/limit_notes.h"

#include <algorithm>
#include <span>

#include "rules/keys.h"
#include "store/key_hash.h"

namespace sluice::detail {
namespace {

constexpr std::size_t kNoteSets = 65'536;
constexpr std::size_t kNotesInASet = 4;
constexpr Micros kShortestFreshness = 10 * kSecond;
constexpr Micros kLongestFreshness = 60 * kSecond;

}  // namespace

Check LimitNotes::reading(std::string_view key) {
  // Its tag comes from the name alone, which is all that the key of a shard tells.
  const std::string_view name = counter_name(key);
  return {.key = hash_tag(name).append(name).append(kSuffix),
          .claim = {.quota = {.from_first_request = true, .limit = kMaxAmount, .window = kSecond}},
          .label = {.is_bookkeeping = true}};
}

std::optional<Amount> LimitNotes::limit_in(const Outcome& read) {
  const Amount used = kMaxAmount - read.remaining;
  return used > 0 ? std::optional(used - 1) : std::nullopt;
}

void LimitNotes::note(const Check& check, const Outcome& outcome) {
  if (check.label.source == LimitSource::stored || outcome.reset_after == 0) return;
  const Micros window = check.claim.quota.window;
  const Micros freshness = std::clamp(10 * window, kShortestFreshness, kLongestFreshness);
  const Amount limit = check.claim.quota.limit - check.label.credit;
  const Micros now = context_.clock.now();
  if (!remember({.key_hash = key_hash(check.key), .limit = limit, .fresh_until = now + freshness},
                now))
    return;

  Check note = reading(check.key);
  // With a limit of its own cost, two notes that race cannot add up.
  note.claim.cost = note.claim.quota.limit = std::min(limit + 1, kMaxAmount);
  // It must outlast a period that a request opens while the note is still fresh.
  note.claim.quota.window = std::min(kMaxWindow, outcome.reset_after + freshness + (2 * window));
  Backend& store = *context_.store;
  store.submit_in_background(make_operation(Reset{.checks = {note}}), [](Result&&) {});
  store.submit_in_background(make_operation(Acquire{.checks = {note}}), [](Result&&) {});
}

bool LimitNotes::remember(const Written& note, Micros now) {
  const std::scoped_lock lock(mutex_);
  written_.resize(kNoteSets * kNotesInASet);
  const auto set =
      std::span(written_).subspan((note.key_hash % kNoteSets) * kNotesInASet, kNotesInASet);
  auto place = std::ranges::find(set, note.key_hash, &Written::key_hash);
  if (place == set.end()) {
    place = std::ranges::min_element(set, {}, &Written::fresh_until);
  } else if (place->limit == note.limit && now < place->fresh_until) {
    return false;
  }
  *place = note;
  return true;
}

}  // namespace sluice::detail
