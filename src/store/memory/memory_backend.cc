#include "store/memory/memory_backend.h"

#include <fmt/format.h>

#include "rules/keys.h"
#include "sluice/error.h"

namespace sluice::detail {
namespace {

// Keys outlive their expiry by this much, so that a small backward step of the clock finds them.
constexpr Micros kGrace = kSecond;
constexpr std::size_t kMostKeysOfACheck = 3;
constexpr std::size_t kKeysInOneScan = 500;
constexpr Micros kBetweenWarnings = 60 * kSecond;

}  // namespace

MemoryBackend::MemoryBackend(std::size_t max_keys, std::shared_ptr<Scheduler> clock, LogHandler log)
    : max_keys_(max_keys), scheduler_(std::move(clock)), log_(std::move(log)) {
  if (max_keys == 0) throw ConfigError("max_keys", "max_keys must be at least 1");
}

std::size_t MemoryBackend::key_count() const {
  const std::scoped_lock lock(mutex_);
  return used_keys() + records_.size();
}

Occupancy MemoryBackend::occupancy() const {
  const std::scoped_lock lock(mutex_);
  return {.keys = used_keys(), .max_keys = max_keys_, .refusals = refusals_};
}

Result MemoryBackend::execute(const Operation& operation) {
  std::unique_lock lock(mutex_);
  const Micros now = scheduler_->unix_time();
  Result result;
  result.now = now;
  free_some_expired(4 * (checks_of(operation).size() + 1), now);
  for_verb(
      operation, [&](const Acquire& verb) { acquire(verb, result); },
      [&](const Peek& peek) {
        if (!find_id(peek.id, result)) decide_checks(peek.checks, Intent::peek, result);
      },
      [&](const Reset& reset) {
        for (const Check& check : reset.checks) {
          clear(check.key);
          records_.erase(check.key);
          if (check.claim.sharing) shared_.forget(check);
        }
      },
      [&](const Settle& verb) { result.status = settle(verb, now); },
      [&](const Refund& verb) { result.status = refund(verb, now); },
      [&](const Renew& renew) {
        result.status = use_ticket(
            renew.ticket, renew.checks, false, now,
            [&](std::size_t i, Mark mark) { return renew_lease(renew.checks[i], mark, now); });
      },
      [&](const Attend&) { result.instances = 1; },
      [&](const Aside& aside) {
        result.aside = std::make_shared<AsideAnswer>(answer(aside, now));
      });
  if (result.status == Status::refused) warn_of_refusal(lock, result);
  return result;
}

AsideAnswer MemoryBackend::answer(const Aside& aside, Micros now) {
  return for_verb(
      aside, [&](const TradeNews& trade) -> AsideAnswer { return news_.trade(trade, now); },
      [&](const Amend& amend) -> AsideAnswer {
        std::vector<Amendment> changes;
        Amended amended = tables_.amend(amend, now, changes);
        amendments_.apply(changes);
        return amended;
      },
      [&](const ListAmendments& list) -> AsideAnswer { return tables_.list(list); },
      [&](const FollowJournal& follow) -> AsideAnswer { return tables_.follow(follow); },
      [&](const ScanKeys& verb) -> AsideAnswer { return scan(verb); });
}

SomeKeys MemoryBackend::scan(const ScanKeys& scan) const {
  SomeKeys some;
  const std::size_t places = std::max({counters_.places(), blocks_.places(), shared_.places()});
  const std::size_t first = std::min<std::size_t>(scan.place.cursor, places);
  const std::size_t end = std::min(first + kKeysInOneScan, places);
  const auto add_keys = [&](const auto& map, std::string_view suffix) {
    for (std::size_t place = first; place < std::min(end, map.places()); ++place) {
      const std::string* key = map.key_at(place);
      if (key != nullptr && key->compare(kTagBytes, scan.prefix.size(), scan.prefix) == 0)
        some.keys.push_back(*key + std::string(suffix));
    }
  };
  add_keys(counters_, "");
  add_keys(blocks_, kBlockSuffix);
  add_keys(shared_, "");
  if (end < places) some.next = {.cursor = end};
  return some;
}

void MemoryBackend::warn_of_refusal(std::unique_lock<std::mutex>& lock, const Result& refusal) {
  ++refusals_;
  if (warned_at_ && refusal.now - *warned_at_ < kBetweenWarnings) return;
  warned_at_ = refusal.now;
  lock.unlock();
  log_(LogLevel::warning,
       refusal.error + ", so requests with new keys are refused; raise --max-keys");
}

bool MemoryBackend::edit(const Check& check, absl::FunctionRef<void(Counter&, Micros)> change) {
  const std::scoped_lock lock(mutex_);
  const Micros now = scheduler_->unix_time();
  while (used_keys() >= max_keys_ && counters_.find(check.key) == nullptr) {
    if (!review_one_key(now)) return false;
  }
  if (counters_.find(check.key) == nullptr)
    counters_.put(check.key, unused_counter(check.claim.quota.algorithm), now);
  CounterEntry& entry = *open(check, now);
  change(entry.value, now);
  const Quota quota = check.claim.sharing ? shared_.read(check, now).quota() : check.claim.quota;
  counters_.set_expiry(entry, expires_at(entry.value, quota));
  return true;
}

bool MemoryBackend::impose_block(const std::string& key, Block block) {
  const std::scoped_lock lock(mutex_);
  clear(key);
  while (used_keys() >= max_keys_) {
    if (!review_one_key(scheduler_->unix_time())) return false;
  }
  put_block(key, block);
  return true;
}

void MemoryBackend::lift_block(const std::string& key) {
  const std::scoped_lock lock(mutex_);
  blocks_.erase(key);
}

void MemoryBackend::impose_adaptation(const Check& check, const Adaptation& adaptation) {
  const std::scoped_lock lock(mutex_);
  shared_.put(shared_keys(check)[SharedState::kAdaptation], SharedState::value_of(adaptation),
              static_cast<Micros>(adaptation.expires_at()));
}

// Each call may free more than it can add, so no call pays for a long sweep.
void MemoryBackend::free_some_expired(std::size_t count, Micros now) {
  for (; count > 0; --count) {
    const bool key_due = review_one_key(now - kGrace);
    if (!records_.review_one(now) && !key_due) return;
  }
}

// A new block takes its counter's place, so it needs no room of its own.
std::size_t MemoryBackend::new_keys_for(const Check& check, Micros now) {
  const bool needs_counter = check.claim.cost > 0 && counters_.find(check.key) == nullptr &&
                             !(check.claim.block && block_of(check).holds(now));
  return (needs_counter ? 1 : 0) + shared_.missing_for(check);
}

bool MemoryBackend::make_room(const Checks& checks, Micros now) {
  const auto fits = [&] {
    if (used_keys() + (kMostKeysOfACheck * checks.size()) <= max_keys_) return true;
    std::size_t missing = 0;
    for (const Check& check : checks) missing += new_keys_for(check, now);
    return missing == 0 || used_keys() + missing <= max_keys_;
  };
  while (!fits()) {
    if (!review_one_key(now)) return false;
  }
  return true;
}

MemoryBackend::CounterEntry* MemoryBackend::open(const Check& check, Micros now) {
  CounterEntry* entry = counters_.find(check.key);
  if (entry == nullptr) return nullptr;
  if (auto* leases = std::get_if<Concurrency>(&entry->value)) leases->drop_expired(now);
  return entry;
}

Block MemoryBackend::block_of(const Check& check) {
  const auto* entry = blocks_.find(check.key);
  return entry != nullptr ? entry->value : Block();
}

void MemoryBackend::put_block(const std::string& key, Block block) {
  counters_.erase(key);
  blocks_.put(key, block, block.expires_at());
}

void MemoryBackend::clear(const std::string& key) {
  counters_.erase(key);
  blocks_.erase(key);
}

void MemoryBackend::put_record(const Record& record, RecordValue value, Micros now) {
  // Forgetting the record nearest its end harms less than refusing traffic would.
  while (records_.size() >= max_keys_) records_.review_one(INT64_MAX);
  records_.put(record.key, std::move(value), now + record.lifetime);
}

bool MemoryBackend::find_id(const std::optional<Record>& id, Result& result) {
  const auto* record = id ? records_.find_live(id->key, result.now) : nullptr;
  if (record == nullptr) return false;
  result.status = Status::repeated;
  result.earlier = std::get<std::shared_ptr<const Admission>>(record->value);
  return true;
}

void MemoryBackend::decide_checks(const Checks& checks, Intent intent, Result& result) {
  const Micros now = result.now;
  if (!make_room(checks, now)) {
    result.status = Status::refused;
    result.error = fmt::format("the memory store is full: it has {} live keys", max_keys_);
    return;
  }

  absl::InlinedVector<CounterEntry*, 4> entries;
  absl::InlinedVector<Counter, 4> unused;
  absl::InlinedVector<Block, 4> blocks;
  std::vector<SharedState> states;
  absl::InlinedVector<Question, 4> questions;
  unused.reserve(checks.size());
  result.outcomes.reserve(checks.size());
  for (const Check& check : checks) {
    CounterEntry* entry = entries.emplace_back(open(check, now));
    if (entry == nullptr) unused.push_back(unused_counter(check.claim.quota.algorithm));
    questions.emplace_back(&check.claim, entry != nullptr ? &entry->value : &unused.back());
    if (check.claim.block) {
      blocks.reserve(checks.size());
      questions.back().block = &blocks.emplace_back(block_of(check));
    }
    if (check.claim.sharing) {
      states.reserve(checks.size());
      questions.back().terms = &states.emplace_back(shared_.read(check, now)).work_out_terms();
    }
    result.outcomes.emplace_back();
  }
  result.admitted = decide(questions, intent, now, result.outcomes);

  if (intent == Intent::peek) return;
  auto next_state = states.begin();
  for (std::size_t i = 0; i < checks.size(); ++i) {
    Counter& counter = *questions[i].counter;
    const Quota* quota = &checks[i].claim.quota;
    if (checks[i].claim.sharing) {
      SharedState& state = *next_state++;
      state.note_decision(result.outcomes[i], counter);
      shared_.write(checks[i], state);
      quota = &state.quota();
    }
    if (result.outcomes[i].began_block) put_block(checks[i].key, *questions[i].block);
    if (result.outcomes[i].mark.at < 0) continue;
    const Micros expires = expires_at(counter, *quota);
    if (entries[i] != nullptr) {
      counters_.set_expiry(*entries[i], expires);
    } else {
      counters_.put(checks[i].key, std::move(counter), expires);
    }
  }
}

void MemoryBackend::acquire(const Acquire& acquire, Result& result) {
  if (find_id(acquire.id, result)) return;
  decide_checks(acquire.checks, Intent::acquire, result);
  if (!result.admitted) return;
  if (acquire.ticket) {
    Marks marks;
    for (const Outcome& outcome : result.outcomes) marks.push_back(outcome.mark);
    put_record(*acquire.ticket, std::move(marks), result.now);
  }
  if (acquire.id) {
    auto admission = std::make_shared<Admission>(*acquire.admission);
    admission->from_counters = admission->outcomes.empty();
    if (admission->from_counters) admission->outcomes = result.outcomes;
    admission->time = result.now;
    put_record(*acquire.id, std::move(admission), result.now);
  }
}

Status MemoryBackend::settle(const Settle& settle, Micros now) {
  return use_ticket(settle.ticket, settle.checks, true, now, [&](std::size_t i, Mark mark) {
    const Check& check = settle.checks[i];
    const bool held = correct_charge(check, mark, settle.actual[i] - check.claim.cost, now);
    // A request that a shadow rule would have denied could not have succeeded.
    if (settle.clears_key_of(check) && mark.at != Mark::kUncounted) clear(check.key);
    return held;
  });
}

Status MemoryBackend::refund(const Refund& refund, Micros now) {
  Status status = Status::ok;
  for (std::size_t i = 0; i < refund.checks.size(); ++i) {
    const Check& check = refund.checks[i];
    const CounterEntry* entry = counters_.find(check.key);
    if (entry != nullptr && keeps_turn(entry->value, check.claim.quota, now, refund.marks[i]))
      status = Status::turn_kept;
    correct_charge(check, refund.marks[i], -check.claim.cost, now);
  }
  return status;
}

Status MemoryBackend::use_ticket(const Record& ticket, const Checks& checks, bool closing,
                                 Micros now, absl::FunctionRef<bool(std::size_t, Mark)> revisit) {
  auto* record = records_.find_live(ticket.key, now);
  if (record == nullptr) return Status::unknown_ticket;
  const Marks* marks = std::get_if<Marks>(&record->value);
  if (marks == nullptr) return Status::already_settled;
  if (marks->size() != checks.size()) return Status::unknown_ticket;

  Status status = Status::ok;
  for (std::size_t i = 0; i < marks->size(); ++i) {
    if (!revisit(i, (*marks)[i]) && !checks[i].claim.shadow) status = Status::lease_lost;
  }
  if (closing) record->value = Settled();
  records_.set_expiry(*record, now + ticket.lifetime);
  return status;
}

Micros MemoryBackend::end_of_lease(const Check& check, Mark mark, Micros now) {
  const CounterEntry* entry = open(check, now);
  const auto* leases = entry != nullptr ? std::get_if<Concurrency>(&entry->value) : nullptr;
  return leases != nullptr ? leases->end_of(mark) : 0;
}

bool MemoryBackend::correct_charge(const Check& check, Mark mark, Amount delta, Micros now) {
  if (mark.at == Mark::kUncounted) return true;
  if (!check.claim.sharing) return correct_counter(check, check.claim.quota, mark, delta, now);

  SharedState state = shared_.read(check, now);
  const Quota before = state.quota();
  state.note_correction(mark, delta, end_of_lease(check, mark, now));
  const bool held = correct_counter(check, before, mark, delta, now);
  CounterEntry* entry = counters_.find(check.key);
  auto* bucket = entry != nullptr ? std::get_if<TokenBucket>(&entry->value) : nullptr;
  if (state.note_pushback(mark, bucket) && bucket != nullptr) {
    // It has drained at the old rate until now.
    bucket->add(before, now, 0);
    counters_.set_expiry(*entry, bucket->expires_at(state.quota()));
  }
  shared_.write(check, state);
  return held;
}

bool MemoryBackend::correct_counter(const Check& check, const Quota& quota, Mark mark, Amount delta,
                                    Micros now) {
  if (delta == 0) return true;
  CounterEntry* entry = open(check, now);
  if (entry == nullptr) {
    if (delta < 0) return !check.is_lease();
    // An overrun is recorded even at the cap; the cap on tickets bounds how often.
    counters_.put(check.key, unused_counter(quota.algorithm), now);
    entry = counters_.find(check.key);
  }
  const auto* leases = std::get_if<Concurrency>(&entry->value);
  const bool held = leases == nullptr || leases->holds(mark);
  correct(entry->value, quota, now, mark, delta);
  counters_.set_expiry(*entry, expires_at(entry->value, quota));
  return held;
}

bool MemoryBackend::renew_lease(const Check& check, Mark mark, Micros now) {
  if (!check.is_lease() || mark.at < 0) return true;
  CounterEntry* entry = open(check, now);
  auto* leases = entry != nullptr ? std::get_if<Concurrency>(&entry->value) : nullptr;
  if (leases == nullptr || !leases->holds(mark)) return false;
  if (check.claim.sharing) {
    SharedState state = shared_.read(check, now);
    state.note_renewal(leases->end_of(mark));
    shared_.write(check, state);
  }
  leases->renew(check.claim.quota, now, mark);
  counters_.set_expiry(*entry, leases->expires_at(check.claim.quota));
  return true;
}

}  // namespace sluice::detail
