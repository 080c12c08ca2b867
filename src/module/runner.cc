#include "module/runner.h"

#include <array>

#include "algorithms/shared_state.h"
#include "module/open_keys.h"
#include "module/reply.h"
#include "module/stored_set.h"
#include "store/redis/protocol/values.h"
#include "support/bytes.h"

namespace sluice::module {
namespace {

using detail::Algorithm;
using detail::Mark;
using detail::Outcome;
using detail::Summary;
using detail::WireVerb;

constexpr std::size_t kMarkBytes = 2 * sizeof(double);

/// A counter that an entry has read. That of a sorted set is its summary.
struct Opened {
  detail::Counter counter;
  std::unique_ptr<StoredSet> set;
  /// As it was found.
  std::string view;
  Summary summary;
  detail::Block block;
  /// As it was found.
  std::string block_view;
  /// Null unless the claim is shared.
  std::unique_ptr<detail::SharedState> shared;
  std::int64_t charges = 0;
  bool did_not_fit = false;

  [[nodiscard]] const detail::Quota& quota_in_force(const Check& check) const {
    return shared ? shared->quota() : check.claim.quota;
  }
};

std::string write_marks(std::span<const Outcome> outcomes) {
  std::string bytes;
  for (const Outcome& outcome : outcomes) {
    const std::array numbers = {static_cast<double>(outcome.mark.at),
                                static_cast<double>(outcome.mark.serial)};
    bytes.append(reinterpret_cast<const char*>(numbers.data()), kMarkBytes);
  }
  return bytes;
}

void read_marks(std::string_view bytes, std::span<Check> checks) {
  for (Check& check : checks) {
    const std::optional<std::int64_t> at = detail::read_double(bytes);
    const std::optional<std::int64_t> serial = detail::read_double(bytes.substr(sizeof(double)));
    require_ours(at && serial);
    check.mark = {.at = *at, .serial = *serial};
    bytes.remove_prefix(kMarkBytes);
  }
}

/// A refund that did nothing leaves the key's expiry alone, as in the script.
bool has_changed(const Check& check, const Opened& opened) {
  return !opened.view.empty() && (expires_at(opened.counter, opened.quota_in_force(check)) == 0 ||
                                  write_view(opened.counter) != opened.view);
}

// Each entry reads all its keys before it writes any, and answers last.
class Runner {
 public:
  Runner(Context context, Reply& reply, std::span<const Argument> names, Time time)
      : reply_(reply), names_(names), keys_(context), time_(time) {}

  [[nodiscard]] Micros now() const { return time_.now; }

  /// After each entry, also one that failed.
  void close_keys() { keys_.close_all(); }

  void run(const Entry& entry, std::span<Check> checks) {
    if (opened_.size() < checks.size()) opened_.resize(checks.size());
    switch (entry.verb) {
      case WireVerb::acquire:
      case WireVerb::acquire_each:
      case WireVerb::peek:
      case WireVerb::decide_and_record:
      case WireVerb::decide_with_blocks:
        decide_and_record(entry, checks);
        break;
      case WireVerb::reset:
        for (const Check& check : checks) key(check.key).remove();
        reply_.add(detail::kDone);
        break;
      case WireVerb::settle:
      case WireVerb::settle_and_clear:
      case WireVerb::renew:
        reply_.add(use_ticket(entry, checks));
        break;
      case WireVerb::refund:
        reply_.add(revisit(checks, false));
        break;
      case WireVerb::attend:
        reply_.add(attend(*entry.id, entry.note));
        break;
      case WireVerb::shared:
        throw std::logic_error("the reader puts another verb in its place");
    }
  }

 private:
  Key& key(KeyIndex index) { return keys_.open(names_[index]); }

  std::unique_ptr<detail::SharedState> open_shared(const Check& check) {
    std::array<std::string, detail::SharedState::kParts> values;
    for (std::size_t part = 0; part < values.size(); ++part) {
      if (const std::optional<KeyIndex>& index = check.shared_keys[part])
        require_ours(!key(*index).read(values[part]) || !values[part].empty());
    }
    auto shared = std::make_unique<detail::SharedState>(
        check.claim, detail::SharedState::Values{values[0], values[1], values[2]}, now());
    require_ours(shared->was_readable());
    return shared;
  }

  void save_shared(const Check& check, const detail::SharedState& shared) {
    shared.save([&](std::size_t part, const std::string& value, Micros expires) {
      if (const std::optional<KeyIndex>& index = check.shared_keys[part])
        key(*index).write(value, time_.expiry(expires));
    });
  }

  void open(Check& check, Opened& opened) {
    detail::Quota& quota = check.claim.quota;
    opened.set = nullptr;
    opened.shared = check.claim.sharing ? open_shared(check) : nullptr;
    opened.charges = 0;
    opened.did_not_fit = false;
    if (is_sorted_set(quota.algorithm)) {
      const Place place{
          .key = key(check.key), .quota = opened.quota_in_force(check), .time = time_};
      opened.set = quota.algorithm == Algorithm::concurrency ? open_leases(place) : open_log(place);
      opened.counter = opened.summary = opened.set->summary();
      return;
    }
    require_ours(!key(check.key).read(opened.view) || !opened.view.empty());
    std::optional<detail::Counter> counter = read_view(quota, opened.view);
    require_ours(counter.has_value());
    opened.counter = std::move(*counter);
    if (check.period.end == 0 || expires_at(opened.counter, quota) > now()) return;
    // A new calendar window runs from now to the end of the period, if the client guessed that.
    if (now() < check.period.start || now() >= check.period.end) throw EntryError(detail::kAgain);
    quota.from_first_request = true;
    quota.window = check.period.end - now();
  }

  detail::Block* open_block(const Check& check, Opened& opened) {
    if (!check.block_key) return nullptr;
    require_ours(!key(*check.block_key).read(opened.block_view) || !opened.block_view.empty());
    const std::optional<detail::Block> block = detail::read_block(opened.block_view);
    require_ours(block.has_value());
    opened.block = block.value_or(detail::Block());
    return &opened.block;
  }

  void begin_block(const Check& check, const detail::Block& block) {
    if (!check.block_key) return;
    key(check.key).remove();
    key(*check.block_key).write(write_block(block), time_.expiry(block.expires_at()));
  }

  void clear(const Check& check) {
    if (!check.block_key || check.mark.at == Mark::kUncounted) return;
    key(check.key).remove();
    key(*check.block_key).remove();
  }

  void save(const Check& check, const Opened& opened) {
    const Micros expires = expires_at(opened.counter, opened.quota_in_force(check));
    if (expires == 0) {
      key(check.key).remove();
    } else {
      key(check.key).write(write_view(opened.counter), time_.expiry(expires));
    }
  }

  void save(const Record& record, std::string_view value) {
    key(record.key).write(value, time_.expiry(now() + record.lifetime));
  }

  void conclude(const Check& check, Opened& opened, Amount need) {
    const detail::Claim& claim = check.claim;
    if (!opened.set) {
      if (opened.charges > 0) save(check, opened);
      return;
    }
    if (opened.charges > 0) opened.set->charge(claim.cost, opened.charges);
    if ((opened.did_not_fit || claim.counts_attempts) && claim.cost <= claim.quota.capacity()) {
      opened.summary.fits_at = opened.set->room_at(need);
    }
    opened.view = write_view(opened.summary);
  }

  void conclude_shared(const Check& check, Opened& opened, const detail::ShareTerms& terms,
                       const Outcome* acquired) {
    conclude(check, opened, terms.need);
    opened.view.insert(0, write_terms(terms));
    if (acquired == nullptr) return;
    opened.shared->note_decision(*acquired, opened.counter);
    save_shared(check, *opened.shared);
  }

  /// Returns how many of the like requests pass.
  std::int64_t decide(const Entry& entry, std::span<Check> checks) {
    questions_.clear();
    outcomes_.resize(checks.size());
    for (std::size_t i = 0; i < checks.size(); ++i) {
      open(checks[i], opened_[i]);
      questions_.push_back({.claim = &checks[i].claim,
                            .counter = &opened_[i].counter,
                            .block = open_block(checks[i], opened_[i])});
      if (opened_[i].shared) questions_.back().terms = &opened_[i].shared->work_out_terms();
    }
    const auto intent = entry.charging ? detail::Intent::acquire : detail::Intent::peek;
    std::int64_t admitted = 0;
    for (std::int64_t request = 0; request < entry.count; ++request) {
      admitted += detail::decide(questions_, intent, now(), outcomes_) ? 1 : 0;
      for (std::size_t i = 0; i < checks.size(); ++i) {
        opened_[i].charges += outcomes_[i].mark.at >= 0 ? 1 : 0;
        opened_[i].did_not_fit = opened_[i].did_not_fit || !outcomes_[i].fits;
      }
    }
    for (std::size_t i = 0; i < checks.size(); ++i) {
      if (const detail::ShareTerms* terms = questions_[i].terms) {
        conclude_shared(checks[i], opened_[i], *terms, entry.charging ? &outcomes_[i] : nullptr);
      } else {
        conclude(checks[i], opened_[i], checks[i].claim.cost);
      }
    }
    for (std::size_t i = 0; i < checks.size(); ++i) {
      if (outcomes_[i].began_block) begin_block(checks[i], opened_[i].block);
    }
    return admitted;
  }

  void decide_and_record(const Entry& entry, std::span<Check> checks) {
    if (std::string earlier; entry.id && key(entry.id->key).read(earlier)) {
      reply_.add(detail::kRepeated);
      reply_.add(earlier);
      return;
    }
    const std::int64_t admitted = decide(entry, checks);
    const std::span<const Opened> counters = std::span(opened_).first(checks.size());
    const bool recording = admitted > 0 && entry.charging;
    if (recording && entry.ticket)
      save(*entry.ticket, detail::kOpenTicket + write_marks(outcomes_));
    if (recording && entry.id) {
      detail::ByteWriter out;
      out.integer(detail::kAdmittedId, 1).raw(entry.note).integer(now(), 7);
      for (const Opened& one : counters) out.integer(std::ssize(one.view), 3).raw(one.view);
      save(*entry.id, out.take());
    }
    reply_.add(admitted);
    for (const Opened& one : counters) reply_.add(one.view);
    for (std::size_t i = 0; i < checks.size(); ++i) {
      if (checks[i].block_key) reply_.add(opened_[i].block_view);
    }
  }

  /// False if a lease was lost.
  bool correct(const Check& check, Opened& opened) {
    const Amount delta = check.actual - check.claim.cost;
    if (delta == 0) return true;
    if (opened.set) return opened.set->correct(check.mark, delta);
    detail::correct(opened.counter, opened.quota_in_force(check), now(), check.mark, delta);
    if (delta > 0 || has_changed(check, opened)) save(check, opened);
    return true;
  }

  /// False if a lease was lost.
  bool revisit_counter(const Check& check, Opened& opened, bool renewing) {
    return renewing ? opened.set->renew(check.mark, check.claim.cost) : correct(check, opened);
  }

  bool revisit_shared(const Check& check, Opened& opened, bool renewing) {
    detail::SharedState& shared = *opened.shared;
    const Micros lease_end = opened.set ? opened.set->end_of(check.mark, check.claim.cost) : 0;
    const bool held = revisit_counter(check, opened, renewing);
    if (renewing) {
      shared.note_renewal(lease_end);
    } else {
      shared.note_correction(check.mark, check.actual - check.claim.cost, lease_end);
    }
    const detail::Quota before = shared.quota();
    auto* const bucket = std::get_if<detail::TokenBucket>(&opened.counter);
    if (shared.note_pushback(check.mark, bucket) && bucket != nullptr) {
      // It has drained at the old rate until now.
      bucket->add(before, now(), 0);
      save(check, opened);
    }
    save_shared(check, shared);
    return held;
  }

  std::int64_t revisit(std::span<Check> checks, bool renewing) {
    const auto wanted = [renewing](const Check& check) {
      const bool lease = check.claim.quota.algorithm == Algorithm::concurrency;
      if (renewing) return lease && check.mark.at >= 0;
      return (check.actual != check.claim.cost || check.claim.has_pushback()) &&
             check.mark.at != Mark::kUncounted;
    };
    for (std::size_t i = 0; i < checks.size(); ++i) {
      Check& check = checks[i];
      if (!wanted(check)) continue;
      if (is_sorted_set(check.claim.quota.algorithm) && !renewing &&
          check.actual == check.claim.cost) {
        // It has only push-back, which leaves the leases alone.
        opened_[i] = {.shared = open_shared(check)};
      } else {
        open(check, opened_[i]);
      }
    }
    detail::WireVerdict verdict = detail::kDone;
    for (std::size_t i = 0; i < checks.size(); ++i) {
      const Check& check = checks[i];
      if (!wanted(check)) continue;
      if (verdict == detail::kDone &&
          keeps_turn(opened_[i].counter, check.claim.quota, now(), check.mark))
        verdict = detail::kTurnKept;
      const bool held = opened_[i].shared ? revisit_shared(check, opened_[i], renewing)
                                          : revisit_counter(check, opened_[i], renewing);
      if (!held && !check.claim.shadow) verdict = detail::kLeaseLost;
    }
    return verdict;
  }

  std::int64_t use_ticket(const Entry& entry, std::span<Check> checks) {
    const std::string settled(1, detail::kSettledTicket);
    std::string record;
    if (!key(entry.ticket->key).read(record)) return detail::kUnknownTicket;
    if (record == settled) return detail::kAlreadySettled;
    require_ours(record.starts_with(detail::kOpenTicket));
    if (record.size() != 1 + (kMarkBytes * checks.size())) return detail::kUnknownTicket;
    read_marks(std::string_view(record).substr(1), checks);
    const bool renewing = entry.verb == WireVerb::renew;
    const std::int64_t verdict = revisit(checks, renewing);
    for (const Check& check : checks) clear(check);
    save(*entry.ticket, renewing ? record : settled);
    return verdict == detail::kTurnKept ? std::int64_t{detail::kDone} : verdict;
  }

  std::int64_t attend(const Record& list, std::string_view instance) {
    Key& instances = key(list.key);
    instances.add_members(std::array{scored(now() + list.lifetime, instance)});
    instances.remove_members(instances.lowest(SIZE_MAX, {.through = static_cast<double>(now())}));
    if (list.lifetime > 0) instances.expire(time_.expiry(now() + list.lifetime));
    return instances.size();
  }

  Reply& reply_;
  std::span<const Argument> names_;
  OpenKeys keys_;
  Time time_;
  // Reused from entry to entry.
  std::vector<Opened> opened_;
  std::vector<detail::Question> questions_;
  std::vector<Outcome> outcomes_;
};

}  // namespace

void run(Context context, Program& program, std::span<const Argument> keys, CrossSlotGuard* guard) {
  const Time time = read_clock(context);
  Reply reply(context);
  Runner runner(context, reply, keys, time);
  reply.add(runner.now());
  for (const Entry& entry : program.entries) {
    try {
      if (runner.now() > entry.deadline) {
        reply.add(detail::kLate);
      } else if (guard != nullptr && !guard->admits(entry, program.checks_of(entry))) {
        reply.add(detail::kElsewhere);
      } else {
        runner.run(entry, program.checks_of(entry));
      }
    } catch (const std::exception& error) {
      reply.add(error.what());
    }
    runner.close_keys();
  }
}

}  // namespace sluice::module
