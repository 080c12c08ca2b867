#include "store/redis/protocol/batch.h"

#include <span>
#include <stdexcept>

#include "store/redis/protocol/resp.h"
#include "store/redis/protocol/stored_state.h"
#include "store/redis/protocol/wire.h"

namespace sluice::detail {
namespace {

constexpr int kSortedSetWeight = 4;

/// The checks of an Acquire that can share an entry with like ones; otherwise null.
const Checks* countable_checks(const Operation& operation) {
  const auto* acquire = std::get_if<Acquire>(&operation);
  const bool countable =
      acquire != nullptr && !acquire->ticket && !acquire->id && !acquire->provisional &&
      std::ranges::none_of(acquire->checks,
                           [](const Check& check) { return check.claim.counts_attempts; });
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

/// The check of a lone request that one string counter either admits and charges, or denies.
/// Null for any other entry.
const Check* simple_check(const Batch::Entry& entry) {
  const Checks* checks = countable_checks(entry.operation());
  if (checks == nullptr || checks->size() != 1 || entry.calls.size() != 1) return nullptr;
  const Claim& claim = checks->front().claim;
  const bool simple = !claim.shadow && !is_sorted_set(claim.quota.algorithm) && claim.cost > 0 &&
                      claim.cost <= claim.quota.capacity();
  return simple ? &checks->front() : nullptr;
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

  [[nodiscard]] int key_number(const std::string& key) const { return batch_.keys_.at(key).number; }

  void put_record(const std::optional<Record>& record) {
    put({record ? key_number(record->key) : 0, record ? record->lifetime : 0});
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

  /// How many of the first entries make the same simple claim on consecutive keys; at least 1.
  [[nodiscard]] std::size_t run_length(std::span<const Entry> entries) const {
    const Check* first = simple_check(entries.front());
    if (first == nullptr) return 1;
    int number = key_number(first->key);
    std::size_t length = 1;
    for (; length < entries.size(); ++length) {
      const Check* check = simple_check(entries[length]);
      if (check == nullptr || check->claim != first->claim || key_number(check->key) != ++number)
        break;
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
    const WireVerb verb = run.size() > 1 ? write_run(run) : write_entry(run.front());
    numbers_[head] = static_cast<int>(verb);
    numbers_[head + 1] = static_cast<double>(numbers_.size() - head - 3);
  }

  WireVerb write_run(std::span<const Entry> run) {
    const Check& check = *simple_check(run.front());
    const int first = key_number(check.key);
    put({quota_number(check.claim), first, check.claim.cost, first + std::ssize(run) - 1});
    return WireVerb::acquire_each;
  }

  WireVerb write_entry(const Entry& entry) {
    return for_verb(
        entry.operation(),
        [&](const Acquire& acquire) {
          return entry.leader ? write_peek({.id = acquire.id})
                              : write_acquire(acquire, std::ssize(entry.calls));
        },
        [&](const Peek& peek) { return write_peek(peek); },
        [&](const Reset& reset) {
          for (const Check& check : reset.checks) put({key_number(check.key)});
          return WireVerb::reset;
        },
        [&](const Settle& settle) {
          put({key_number(settle.ticket.key), settle.ticket.lifetime});
          for (std::size_t i = 0; i < settle.checks.size(); ++i)
            put_correction(settle.checks[i], settle.actual[i], {});
          return WireVerb::settle;
        },
        [&](const Refund& refund) {
          for (std::size_t i = 0; i < refund.checks.size(); ++i)
            put_correction(refund.checks[i], 0, refund.marks[i]);
          return WireVerb::refund;
        },
        [&](const Renew& renew) {
          put({key_number(renew.ticket.key), renew.ticket.lifetime});
          for (const Check& check : renew.checks) put_correction(check, 0, {});
          return WireVerb::renew;
        },
        [&](const Attend& attend) {
          put({key_number(attend.list.key), attend.list.lifetime, add_note(attend.instance)});
          return WireVerb::attend;
        },
        [](const TradeNews&) -> WireVerb {
          throw std::logic_error("news have a script of their own");
        });
  }

  WireVerb write_acquire(const Acquire& acquire, std::int64_t count) {
    const bool records = acquire.ticket || acquire.id;
    put({records ? 1 : count});
    if (records) {
      put_record(acquire.ticket);
      put_record(acquire.id);
      put({acquire.id ? add_note(write_admission(*acquire.admission)) : 0});
    }
    put_claims(acquire.checks);
    return records ? WireVerb::decide_and_record : WireVerb::acquire;
  }

  WireVerb write_peek(const Peek& peek) {
    // With an id, the first number says that nothing is charged. Without, it counts one request.
    put({peek.id ? 0 : 1});
    if (peek.id) {
      put_record(std::nullopt);
      put_record(peek.id);
      put({0});
    }
    put_claims(peek.checks);
    return peek.id ? WireVerb::decide_and_record : WireVerb::peek;
  }

  void put_claims(const Checks& checks) {
    for (const Check& check : checks)
      put({quota_number(check.claim), key_number(check.key), check.claim.cost});
  }

  void put_correction(const Check& check, Amount actual, Mark mark) {
    put({quota_number(check.claim), key_number(check.key), check.claim.cost, actual, mark.at,
         mark.serial});
  }

  const Batch& batch_;
  Clock clock_;
  std::vector<const Claim*> quotas_;
  std::vector<double> numbers_;
  std::vector<std::string> notes_;
};

const Batch::Key* Batch::key_of_like_entry(const Operation& operation) const {
  const auto* acquire = std::get_if<Acquire>(&operation);
  if (acquire == nullptr || acquire->checks.empty()) return nullptr;
  const auto first = keys_.find(acquire->checks.front().key);
  if (first == keys_.end()) return nullptr;
  const std::size_t index = first->second.last_entry;
  const auto* earlier = std::get_if<Acquire>(&entries_[index].operation());
  const auto alike = [&](const Check& old_check, const Check& new_check) {
    const Claim& claim = new_check.claim;
    return old_check.key == new_check.key && old_check.claim.quota == claim.quota &&
           old_check.claim.shadow == claim.shadow && !old_check.claim.counts_attempts &&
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

bool Batch::add(CallPtr call, ShouldFollow should_follow) {
  ++calls_;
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
      [&](const Attend& attend) { use_key(attend.list.key, true); }, [](const TradeNews&) {});
  entries_.emplace_back().calls.push_back(std::move(call));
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
