#include "store/redis/protocol/batch.h"

#include "rules/keys.h"
#include "rules/sharing.h"
#include "store/redis/protocol/wire.h"

namespace sluice::detail {
namespace {

constexpr int kSortedSetWeight = 4;

/// The checks of an Acquire that can share an entry with like ones; otherwise null.
const Checks* countable_checks(const Operation& operation) {
  const auto* acquire = std::get_if<Acquire>(&operation);
  const bool countable =
      acquire != nullptr && !acquire->ticket && !acquire->id && !acquire->provisional &&
      std::ranges::none_of(acquire->checks, [](const Check& check) {
        return check.claim.counts_attempts || check.claim.block || check.claim.sharing;
      });
  return countable ? &acquire->checks : nullptr;
}

/// For two operations on the same counters.
bool can_share_entry(const Operation& earlier, const Operation& later) {
  const Checks* first = countable_checks(earlier);
  const Checks* second = countable_checks(later);
  const auto cost = [](const Check& check) { return check.claim.cost; };
  return first != nullptr && second != nullptr &&
         std::ranges::equal(*first, *second, {}, cost, cost);
}

std::string block_key_of(const Check& check) { return check.key + std::string(kBlockSuffix); }

}  // namespace

bool touches_block(const Operation& operation, const Check& check) {
  if (const auto* settle = std::get_if<Settle>(&operation)) return settle->clears_key_of(check);
  return check.claim.block && !std::holds_alternative<Refund>(operation) &&
         !std::holds_alternative<Renew>(operation);
}

int Batch::block_number(const Check& check) const { return key_number(block_key_of(check)); }

std::array<int, 3> Batch::shared_numbers(const Check& check) const {
  std::array<int, 3> numbers{};
  std::ranges::transform(shared_keys(check), numbers.begin(), [this](const std::string& key) {
    return key.empty() ? 0 : key_number(key);
  });
  return numbers;
}

const Check* Batch::Entry::simple_check() const {
  const Checks* checks = countable_checks(operation());
  if (checks == nullptr || checks->size() != 1 || calls.size() != 1) return nullptr;
  const Claim& claim = checks->front().claim;
  const bool simple = !claim.shadow && !is_sorted_set(claim.quota.algorithm) && claim.cost > 0 &&
                      claim.cost <= claim.quota.capacity();
  return simple ? &checks->front() : nullptr;
}

const Batch::Key* Batch::key_of_like_entry(const Operation& operation) const {
  const auto* acquire = std::get_if<Acquire>(&operation);
  if (acquire == nullptr || acquire->checks.empty()) return nullptr;
  const auto first = keys_.find(acquire->checks.front().key);
  if (first == keys_.end()) return nullptr;
  const std::size_t index = first->second.last_entry;
  const auto* earlier = std::get_if<Acquire>(&entries_[index].operation());
  const auto alike = [&](const Check& old_check, const Check& new_check) {
    const Claim& claim = new_check.claim;
    // A shared counter remembers whom it denies, so each request has to reach it.
    return old_check.key == new_check.key && !old_check.claim.sharing && !claim.sharing &&
           old_check.claim.quota == claim.quota && old_check.claim.shadow == claim.shadow &&
           old_check.claim.block == claim.block && !old_check.claim.counts_attempts &&
           !claim.counts_attempts && keys_.at(old_check.key).last_entry == index;
  };
  const bool is_like =
      earlier != nullptr && std::ranges::equal(earlier->checks, acquire->checks, alike);
  return is_like ? &first->second : nullptr;
}

void Batch::use_key(const std::string& key, bool sorted_set) {
  // Past a few keys a batch is likely to fill, and growing by steps would hash each key many times.
  if (keys_.size() == 14) keys_.reserve(kCapacity);
  const auto [place, added] = keys_.try_emplace(key);
  if (added) {
    auto& keys = sorted_set ? sorted_set_keys_ : string_keys_;
    keys.emplace_back(key);
    place->second.number = static_cast<int>(sorted_set ? -std::ssize(keys) : std::ssize(keys));
  }
  place->second.last_entry = entries_.size();
  ++place->second.entries;
  weight_ += sorted_set ? kSortedSetWeight : 1;
}

void Batch::use_side_key(std::string key) {
  if (key.empty()) return;
  side_keys_.push_back(std::make_unique<const std::string>(std::move(key)));
  use_key(*side_keys_.back(), false);
}

bool Batch::add(CallPtr call, ShouldFollow should_follow) {
  if (calls_++ == 0) first_slot_ = call->slot;
  crosses_slots_ = crosses_slots_ || call->slot != first_slot_;
  const Operation& operation = *call->operation;
  const Key* key = key_of_like_entry(operation);
  if (key == nullptr) {
    add_entry(std::move(call));
    return false;
  }
  Entry& entry = entries_[key->last_entry];
  const bool can_share = can_share_entry(entry.operation(), operation);
  // Only a sorted set does more work for more requests in one entry: it gains a member for each.
  const auto members = std::ranges::count_if(checks_of(operation), [](const Check& check) {
    return is_sorted_set(check.claim.quota.algorithm);
  });
  if ((!can_share || members > 0) && should_follow(*call, key->entries)) {
    follow(key->last_entry, std::move(call));
    return true;
  }
  if (can_share) {
    weight_ += static_cast<int>(members);
    entry.calls.push_back(std::move(call));
  } else {
    add_entry(std::move(call));
  }
  return false;
}

void Batch::follow(std::size_t leader, CallPtr call) {
  const std::optional<Record>& id = std::get<Acquire>(*call->operation).id;
  if (!id) {
    entries_[leader].followers.push_back(std::move(call));
    return;
  }
  use_key(id->key, false);
  entries_[leader].leads_ids = true;
  entries_.push_back({.calls = {std::move(call)}, .leader = leader});
}

void Batch::add_entry(CallPtr call) {
  const Operation& operation = *call->operation;
  const Checks& checks = checks_of(operation);
  for (const Check& check : checks) {
    use_key(check.key, is_sorted_set(check.claim.quota.algorithm));
    if (touches_block(operation, check)) use_side_key(block_key_of(check));
    if (!check.claim.sharing) continue;
    for (std::string& key : shared_keys(check)) use_side_key(std::move(key));
  }
  const auto use_record = [this](const std::optional<Record>& record) {
    if (record) use_key(record->key, false);
  };
  for_verb(
      operation,
      [&](const Acquire& acquire) {
        use_record(acquire.ticket);
        use_record(acquire.id);
      },
      [&](const Peek& peek) { use_record(peek.id); }, [](const Reset&) {},
      [&](const Settle& settle) { use_key(settle.ticket.key, false); }, [](const Refund&) {},
      [&](const Renew& renew) { use_key(renew.ticket.key, false); },
      [&](const Attend& attend) { use_key(attend.list.key, true); }, [](const Aside&) {});
  entries_.emplace_back().calls.push_back(std::move(call));
}

}  // namespace sluice::detail
