#include "store/redis/protocol/batch_writer.h"

#include <array>
#include <span>
#include <stdexcept>

#include "store/redis/protocol/resp.h"
#include "store/redis/protocol/stored_state.h"
#include "store/redis/protocol/wire.h"

namespace sluice::detail {
namespace {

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

std::string steps_note(const std::vector<Micros>& steps) {
  const std::vector<double> numbers(steps.begin(), steps.end());
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(double)};
}

/// Turns a batch into its program and notes, and finds which parts of the script they need.
class ProgramWriter {
 public:
  using Entry = Batch::Entry;
  using Numbers = absl::InlinedVector<double, 64>;

  /// `first_note` is the place in ARGV that the first note will have.
  ProgramWriter(const Batch& batch, RedisClock clock, std::size_t first_note)
      : batch_(batch), clock_(clock), first_note_(static_cast<std::int64_t>(first_note)) {
    numbers_.reserve(8 * batch.entries().size());
    for (std::span<const Entry> rest = batch.entries(); !rest.empty();) {
      const std::span<const Entry> run = rest.first(run_length(rest));
      write(run);
      rest = rest.subspan(run.size());
    }
  }

  [[nodiscard]] ScriptShape shape() const { return shape_; }
  [[nodiscard]] const std::vector<std::string>& notes() const { return notes_; }

  [[nodiscard]] Numbers program() const {
    Numbers all;
    put(all, {std::ssize(batch_.string_keys()), std::ssize(quotas_)});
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
  static void put(Numbers& out, std::initializer_list<std::int64_t> values) {
    for (const std::int64_t value : values) out.push_back(static_cast<double>(value));
  }
  void put(std::initializer_list<std::int64_t> values) { put(numbers_, values); }

  [[nodiscard]] int key_number(const std::string& key) const { return batch_.key_number(key); }

  void put_record(const std::optional<Record>& record) {
    put({record ? key_number(record->key) : 0, record ? record->lifetime : 0});
  }

  std::int64_t quota_number(const Claim& claim) {
    auto* const found = std::ranges::find_if(quotas_, [&](const Claim* known) {
      return known->quota == claim.quota && known->shadow == claim.shadow &&
             known->counts_attempts == claim.counts_attempts;
    });
    if (found != quotas_.end()) return found - quotas_.begin() + 1;
    shape_.add(claim.quota.algorithm);
    quotas_.push_back(&claim);
    return std::ssize(quotas_);
  }

  /// Returns its place in ARGV.
  std::int64_t add_note(std::string note) {
    notes_.push_back(std::move(note));
    return first_note_ + std::ssize(notes_) - 1;
  }

  /// How many of the first entries make the same simple claim on consecutive keys; at least 1.
  [[nodiscard]] std::size_t run_length(std::span<const Entry> entries) const {
    const Check* first = entries.front().simple_check();
    if (first == nullptr) return 1;
    int number = key_number(first->key);
    std::size_t length = 1;
    for (; length < entries.size(); ++length) {
      const Check* check = entries[length].simple_check();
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
    const WireVerb verb = run.size() > 1 ? write_run(run) : write_whole_entry(run.front());
    shape_.add(verb);
    numbers_[head] = static_cast<int>(verb);
    numbers_[head + 1] = static_cast<double>(numbers_.size() - head - 3);
  }

  WireVerb write_run(std::span<const Entry> run) {
    const Check& check = *run.front().simple_check();
    const int first = key_number(check.key);
    put({quota_number(check.claim), first, check.claim.cost, first + std::ssize(run) - 1});
    return WireVerb::acquire_each;
  }

  /// Lists the blocks that the operation touches, if there are any: their number, and for each its
  /// check's place, its slot and the note with its steps.
  bool put_blocks(const Operation& operation) {
    const Checks& checks = checks_of(operation);
    const auto is_listed = [&](const Check& check) { return touches_block(operation, check); };
    const auto count = std::ranges::count_if(checks, is_listed);
    if (count == 0) return false;
    put({count});
    for (const Check& check : checks) {
      if (!is_listed(check)) continue;
      put({&check - checks.data(), batch_.block_number(check),
           check.claim.block ? add_note(steps_note(*check.claim.block)) : 0});
    }
    return true;
  }

  WireVerb wrapped(WireVerb inner, WireVerb outer) {
    shape_.add(inner);
    return outer;
  }

  void put_sharing(const Check& check) {
    const auto [adaptation, crowd, member] = batch_.shared_numbers(check);
    const Adapting adapt = check.claim.sharing->adapt.value_or(Adapting());
    const Membership fair = check.claim.sharing->fair.value_or(Membership());
    put({adaptation, adapt.floor, static_cast<int>(adapt.pushback.kind), adapt.pushback.pause});
    put({crowd, member, fair.id, fair.weight, fair.headroom, fair.yields ? 1 : 0});
  }

  /// Puts the list of its shared checks, if it has any, in front of the entry.
  WireVerb write_whole_entry(const Entry& entry) {
    const Operation& operation = entry.operation();
    const Checks& checks = checks_of(operation);
    const auto count = std::ranges::count_if(
        checks, [](const Check& check) { return check.claim.sharing != nullptr; });
    if (count == 0 || std::holds_alternative<Reset>(operation)) return write_entry(entry);

    const bool charges = std::holds_alternative<Acquire>(operation);
    const std::size_t head = numbers_.size();
    put({0, charges ? 1 : 0, charges || std::holds_alternative<Peek>(operation) ? 3 : 6, count});
    for (const Check& check : checks) {
      if (!check.claim.sharing) continue;
      put({checks.end() - &check});
      put_sharing(check);
    }
    const WireVerb inner = write_entry(entry);
    numbers_[head] = static_cast<int>(inner);
    return wrapped(inner, WireVerb::shared);
  }

  void put_reset(const Check& check) {
    put({key_number(check.key)});
    if (check.claim.block) put({batch_.block_number(check)});
    if (!check.claim.sharing) return;
    for (const int number : batch_.shared_numbers(check)) {
      if (number != 0) put({number});
    }
  }

  WireVerb write_entry(const Entry& entry) {
    const Operation& operation = entry.operation();
    return for_verb(
        operation,
        [&](const Acquire& acquire) {
          if (entry.leader) return write_peek({.id = acquire.id}, false);
          return write_acquire(acquire, std::ssize(entry.calls), put_blocks(operation));
        },
        [&](const Peek& peek) { return write_peek(peek, put_blocks(operation)); },
        [&](const Reset& reset) {
          for (const Check& check : reset.checks) put_reset(check);
          return WireVerb::reset;
        },
        [&](const Settle& settle) {
          const bool clears = put_blocks(operation);
          put({key_number(settle.ticket.key), settle.ticket.lifetime});
          for (std::size_t i = 0; i < settle.checks.size(); ++i)
            put_correction(settle.checks[i], settle.actual[i], {});
          return clears ? wrapped(WireVerb::settle, WireVerb::settle_and_clear) : WireVerb::settle;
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
        [](const Aside&) -> WireVerb {
          throw std::logic_error("an aside is a command of its own");
        });
  }

  WireVerb recording_verb(bool with_blocks) {
    return with_blocks ? wrapped(WireVerb::decide_and_record, WireVerb::decide_with_blocks)
                       : WireVerb::decide_and_record;
  }

  WireVerb write_acquire(const Acquire& acquire, std::int64_t count, bool with_blocks) {
    const bool records = acquire.ticket || acquire.id || with_blocks;
    put({records ? 1 : count});
    if (records) {
      put_record(acquire.ticket);
      put_record(acquire.id);
      put({acquire.id ? add_note(write_admission(*acquire.admission, clock_.last_seen)) : 0});
    }
    put_claims(acquire.checks);
    return records ? recording_verb(with_blocks) : WireVerb::acquire;
  }

  WireVerb write_peek(const Peek& peek, bool with_blocks) {
    const bool records = peek.id || with_blocks;
    // The first number then says that nothing is charged. Otherwise it counts one request.
    put({records ? 0 : 1});
    if (records) {
      put_record(std::nullopt);
      put_record(peek.id);
      put({0});
    }
    put_claims(peek.checks);
    return records ? recording_verb(with_blocks) : WireVerb::peek;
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
  RedisClock clock_;
  std::int64_t first_note_;
  ScriptShape shape_;
  absl::InlinedVector<const Claim*, 4> quotas_;
  Numbers numbers_;
  std::vector<std::string> notes_;
};

std::size_t key_count(const Batch& batch) {
  return batch.string_keys().size() + batch.sorted_set_keys().size();
}

void append_start(std::string& out, Invocation invocation, std::size_t keys, std::size_t others) {
  append_command_start(out, 3 + keys + others);
  append_argument(out, invocation.command);
  append_argument(out, invocation.script);
  append_argument(out, std::to_string(keys));
}

void append_keys(std::string& out, const Batch& batch, std::string_view prefix) {
  for (const std::string_view key : batch.string_keys()) append_argument(out, prefix, key);
  for (const std::string_view key : batch.sorted_set_keys()) append_argument(out, prefix, key);
}

void append_numbers(std::string& out, std::span<const double> numbers) {
  append_argument(out, {reinterpret_cast<const char*>(numbers.data()), numbers.size_bytes()});
}

/// The layout that declares every key.
void append_usual(std::string& out, Invocation invocation, const Batch& batch,
                  std::string_view prefix, const ProgramWriter& writer) {
  append_start(out, invocation, key_count(batch), 1 + writer.notes().size());
  append_keys(out, batch, prefix);
  append_numbers(out, writer.program());
  for (const std::string& note : writer.notes()) append_argument(out, note);
}

/// The oldest that has the batch's verbs.
std::string_view module_version(const Batch& batch, ScriptShape shape) {
  if (shape.has(WireVerb::decide_with_blocks) || shape.has(WireVerb::settle_and_clear) ||
      shape.has(WireVerb::shared))
    return batch.crosses_slots() ? kSecondCrossSlotVersion : kSecondVersion;
  return batch.crosses_slots() ? kCrossSlotVersion : kProtocolVersion;
}

}  // namespace

void BatchWriter::for_module(const Batch& batch) const {
  const ProgramWriter writer(batch, clock, 2);
  append_usual(out, {.command = kModuleCommand, .script = module_version(batch, writer.shape())},
               batch, key_prefix, writer);
}

void BatchWriter::for_script(const Batch& batch, ChooseScript choose) const {
  const Batch::Entry& first = batch.entries().front();
  if (const Check* check = batch.entries().size() == 1 ? first.simple_check() : nullptr) {
    for_lone_script(*check, first.calls.front()->deadline, choose);
  } else if (batch.crosses_slots()) {
    for_cross_slot_script(batch, choose);
  } else {
    const ProgramWriter writer(batch, clock, 2);
    append_usual(out, choose(writer.shape()), batch, key_prefix, writer);
  }
}

void BatchWriter::for_lone_script(const Check& check, Micros deadline, ChooseScript choose) const {
  const Quota& quota = check.claim.quota;
  ScriptShape shape{.lone = true};
  shape.add(quota.algorithm);
  const auto [x, y] = own_numbers(quota, clock.last_seen);
  const Amount need = quota.algorithm == Algorithm::leaky_bucket ? 1 : check.claim.cost;
  const auto doubles = [](auto... numbers) { return std::array{static_cast<double>(numbers)...}; };
  append_start(out, choose(shape), 1, 1);
  append_argument(out, key_prefix, check.key);
  append_numbers(out, doubles(deadline + clock.offset, quota.algorithm, quota.limit, quota.window,
                              x, y, check.claim.cost, need));
}

// One key is declared, so that a node which has lost its slots redirects the call.
void BatchWriter::for_cross_slot_script(const Batch& batch, ChooseScript choose) const {
  const ProgramWriter writer(batch, clock, key_count(batch) + 1);
  ScriptShape shape = writer.shape();
  shape.cross_slot = true;
  append_start(out, choose(shape), 1, key_count(batch) + writer.notes().size() + 1);
  append_argument(out, key_prefix, first_key(batch.entries().front().operation()));
  append_keys(out, batch, key_prefix);
  for (const std::string& note : writer.notes()) append_argument(out, note);
  append_numbers(out, writer.program());
}

}  // namespace sluice::detail
