#include "store/redis/protocol/batch.h"

#include <span>

#include "store/redis/protocol/resp.h"
#include "store/redis/protocol/stored_state.h"
#include "store/redis/protocol/wire.h"

namespace sluice::detail {
namespace {

constexpr int kSortedSetWeight = 4;

bool has_records(const Operation& operation) {
  return !operation.ticket.key.empty() || !operation.id.key.empty();
}

bool can_be_counted_together(const Operation& operation) {
  return operation.verb == Verb::acquire && !has_records(operation) && !operation.provisional &&
         std::ranges::none_of(operation.checks,
                              [](const Check& check) { return check.claim.counts_attempts; });
}

/// One request that one string counter either admits and charges, or denies.
bool is_simple(const Batch::Entry& entry) {
  const Operation& operation = entry.operation();
  if (entry.calls.size() != 1 || operation.checks.size() != 1 ||
      !can_be_counted_together(operation))
    return false;
  const Claim& claim = operation.checks.front().claim;
  return !claim.shadow && !is_sorted_set(claim.quota.algorithm) && claim.cost > 0 &&
         claim.cost <= claim.quota.capacity();
}

/// The two numbers that the algorithm's Lua takes beside the limit and the window.
std::pair<std::int64_t, std::int64_t> own_numbers(const Quota& quota, Micros likely_now) {
  if (quota.calendar.in_use()) {
    const Period period = quota.calendar.period_at(likely_now);
    return {period.start, period.end};
  }
  if (quota.from_first_request) return {-1, 0};
  if (quota.buckets > 0) return {quota.buckets, SlidingWindow::span(quota)};
  return {quota.depth, quota.depth_fraction};
}

}  // namespace

class Batch::Writer {
 public:
  Writer(const Batch& batch, Clock clock) : batch_(batch), clock_(clock) {
    numbers_.reserve(8 * batch.entries_.size());
    for (std::span<const Entry> rest = batch.entries_; !rest.empty();) {
      const std::span<const Entry> run = rest.first(run_length(rest));
      write(run);
      rest = rest.subspan(run.size());
    }
  }

  [[nodiscard]] const std::vector<std::string>& notes() const { return notes_; }

  [[nodiscard]] std::vector<double> program() const {
    std::vector<double> all;
    put(all, {std::ssize(batch_.string_keys_), std::ssize(quotas_)});
    for (const Claim* claim : quotas_) {
      const Quota& quota = claim->quota;
      const auto [x, y] = own_numbers(quota, clock_.last_seen);
      put(all, {static_cast<int>(quota.algorithm), quota.limit, quota.window, x, y,
                quota.capacity(), claim->shadow ? 1 : 0, claim->counts_attempts ? 1 : 0});
    }
    all.insert(all.end(), numbers_.begin(), numbers_.end());
    return all;
  }

 private:
  static void put(std::vector<double>& out, std::initializer_list<std::int64_t> values) {
    for (const std::int64_t value : values) out.push_back(static_cast<double>(value));
  }
  void put(std::initializer_list<std::int64_t> values) { put(numbers_, values); }

  [[nodiscard]] int slot(const std::string& key) const {
    return key.empty() ? 0 : batch_.keys_.at(key).slot;
  }

  std::int64_t quota_number(const Claim& claim) {
    const auto found = std::ranges::find_if(quotas_, [&](const Claim* known) {
      return known->quota == claim.quota && known->shadow == claim.shadow &&
             known->counts_attempts == claim.counts_attempts;
    });
    if (found != quotas_.end()) return found - quotas_.begin() + 1;
    quotas_.push_back(&claim);
    return std::ssize(quotas_);
  }

  /// Returns its place in ARGV, where the program comes first.
  std::int64_t add_note(std::string note) {
    notes_.push_back(std::move(note));
    return std::ssize(notes_) + 1;
  }

  /// How many of the first entries make the same simple claim on consecutive slots; at least 1.
  [[nodiscard]] std::size_t run_length(std::span<const Entry> entries) const {
    if (!is_simple(entries.front())) return 1;
    const Check& first = entries.front().operation().checks.front();
    int next_slot = slot(first.key);
    std::size_t length = 1;
    for (; length < entries.size() && is_simple(entries[length]); ++length) {
      const Check& check = entries[length].operation().checks.front();
      if (check.claim != first.claim || slot(check.key) != ++next_slot) break;
    }
    return length;
  }

  void write(std::span<const Entry> run) {
    Micros deadline = INT64_MAX;
    for (const Entry& entry : run) {
      for (const CallPtr& call : entry.calls) deadline = std::min(deadline, call->deadline);
    }
    const std::size_t head = numbers_.size();
    put({0, 0, deadline + clock_.offset});
    const Entry& first = run.front();
    const WireVerb verb =
        run.size() > 1 ? write_run(run) : write_body(first.operation(), std::ssize(first.calls));
    numbers_[head] = static_cast<int>(verb);
    numbers_[head + 1] = static_cast<double>(numbers_.size() - head - 3);
  }

  WireVerb write_run(std::span<const Entry> run) {
    const Check& check = run.front().operation().checks.front();
    const int first = slot(check.key);
    put({quota_number(check.claim), first, check.claim.cost, first + std::ssize(run) - 1});
    return WireVerb::acquire_each;
  }

  WireVerb write_body(const Operation& operation, std::int64_t count) {
    switch (operation.verb) {
      case Verb::reset:
        for (const Check& check : operation.checks) put({slot(check.key)});
        return WireVerb::reset;
      case Verb::attend:
        put({slot(operation.id.key), operation.id.lifetime, add_note(operation.instance)});
        return WireVerb::attend;
      case Verb::settle:
      case Verb::renew:
        put({slot(operation.ticket.key), operation.ticket.lifetime});
        write_corrections(operation.checks);
        return operation.verb == Verb::settle ? WireVerb::settle : WireVerb::renew;
      case Verb::refund:
        write_corrections(operation.checks);
        return WireVerb::refund;
      default:
        return write_decision(operation, count);
    }
  }

  WireVerb write_decision(const Operation& operation, std::int64_t count) {
    const bool charging = operation.verb == Verb::acquire;
    if (has_records(operation)) {
      put({charging ? 1 : 0, slot(operation.ticket.key), operation.ticket.lifetime,
           slot(operation.id.key), operation.id.lifetime,
           operation.admission ? add_note(write_admission(*operation.admission)) : 0});
    } else {
      put({count});
    }
    for (const Check& check : operation.checks) {
      put({quota_number(check.claim), slot(check.key), check.claim.cost});
    }
    if (has_records(operation)) return WireVerb::decide_and_record;
    return charging ? WireVerb::acquire : WireVerb::peek;
  }

  void write_corrections(const Checks& checks) {
    for (const Check& check : checks) {
      put({quota_number(check.claim), slot(check.key), check.claim.cost, check.actual,
           check.mark.at, check.mark.serial});
    }
  }

  const Batch& batch_;
  Clock clock_;
  std::vector<const Claim*> quotas_;
  std::vector<double> numbers_;
  std::vector<std::string> notes_;
};

Batch::Entry* Batch::entry_to_join(const Operation& operation) {
  if (!can_be_counted_together(operation)) return nullptr;
  const auto first = keys_.find(operation.checks.front().key);
  if (first == keys_.end()) return nullptr;
  const std::size_t index = first->second.last_entry;
  const Operation& earlier = entries_[index].operation();
  const auto alike = [&](const Check& old_check, const Check& new_check) {
    return old_check.key == new_check.key && old_check.claim == new_check.claim &&
           keys_.at(old_check.key).last_entry == index;
  };
  const bool joins = can_be_counted_together(earlier) &&
                     std::ranges::equal(earlier.checks, operation.checks, alike);
  return joins ? &entries_[index] : nullptr;
}

void Batch::use_key(const std::string& key, bool sorted_set) {
  if (key.empty()) return;
  const auto [place, added] = keys_.try_emplace(key);
  if (added) {
    auto& keys = sorted_set ? sorted_set_keys_ : string_keys_;
    keys.emplace_back(key);
    place->second.slot = static_cast<int>(sorted_set ? -std::ssize(keys) : std::ssize(keys));
  }
  place->second.last_entry = entries_.size();
  weight_ += sorted_set ? kSortedSetWeight : 1;
}

void Batch::add(CallPtr call) {
  ++calls_;
  const Operation& operation = *call->operation;
  if (Entry* entry = entry_to_join(operation)) {
    // Only a sorted set does more work for more requests: it gains a member for each.
    for (const Check& check : operation.checks) {
      weight_ += is_sorted_set(check.claim.quota.algorithm) ? 1 : 0;
    }
    entry->calls.push_back(std::move(call));
    return;
  }
  for (const Check& check : operation.checks) {
    use_key(check.key, is_sorted_set(check.claim.quota.algorithm));
  }
  use_key(operation.ticket.key, false);
  use_key(operation.id.key, operation.verb == Verb::attend);
  entries_.push_back({.calls = {std::move(call)}});
}

std::string Batch::to_command(std::string_view verb, std::string_view script,
                              std::string_view key_prefix, Clock clock) const {
  const Writer writer(*this, clock);
  const std::vector<double> program = writer.program();
  std::string out;
  out.reserve(128 + script.size() + (64 * keys_.size()) + (sizeof(double) * program.size()));
  append_command_start(out, 4 + keys_.size() + writer.notes().size());
  append_argument(out, verb);
  append_argument(out, script);
  append_argument(out, std::to_string(keys_.size()));
  for (const std::string_view key : string_keys_) append_argument(out, key_prefix, key);
  for (const std::string_view key : sorted_set_keys_) append_argument(out, key_prefix, key);
  append_argument(out,
                  {reinterpret_cast<const char*>(program.data()), sizeof(double) * program.size()});
  for (const std::string& note : writer.notes()) append_argument(out, note);
  return out;
}

}  // namespace sluice::detail
