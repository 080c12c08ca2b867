#pragma once

#include <memory>
#include <mutex>
#include <variant>
#include <vector>

#include "store/backend.h"
#include "store/memory/amendment_tables.h"
#include "store/memory/expiring_map.h"
#include "store/memory/news_list.h"
#include "store/memory/shared_values.h"

namespace sluice::detail {

struct Occupancy {
  /// Counters, blocks and what is kept for `fair` and `adapt`, with some that have expired and are
  /// not yet freed.
  std::size_t keys = 0;
  std::size_t max_keys = 0;
  /// Operations that found no room.
  std::uint64_t refusals = 0;
};

class MemoryBackend final : public Backend {
 public:
  MemoryBackend(std::size_t max_keys, std::shared_ptr<Scheduler> clock,
                LogHandler log = log_to_standard_error);

  void submit(OperationPtr operation, Micros /*deadline*/, Completion done) override {
    done(execute(*operation));
  }
  [[nodiscard]] const std::shared_ptr<Scheduler>& scheduler() const override { return scheduler_; }

  [[nodiscard]] const Amendments& amendments() const override { return amendments_; }
  void log(LogLevel level, std::string_view message) const override { log_(level, message); }

  Result execute(const Operation& operation);
  /// Lets `change` work on a counter at the present time. False if there is no room for it.
  bool edit(const Check& check, absl::FunctionRef<void(Counter&, Micros now)> change);
  /// Puts the block in place of the key's counter. False if there is no room for it.
  bool impose_block(const std::string& key, Block block);
  void lift_block(const std::string& key);
  /// Replaces the limit in force of a check that adapts.
  void impose_adaptation(const Check& check, const Adaptation& adaptation);
  [[nodiscard]] Occupancy occupancy() const;
  [[nodiscard]] std::size_t key_count() const;

 private:
  struct Settled {};
  using Marks = std::vector<Mark>;
  using RecordValue = std::variant<Marks, Settled, std::shared_ptr<const Admission>>;
  using CounterEntry = ExpiringMap<Counter>::Entry;

  void warn_of_refusal(std::unique_lock<std::mutex>& lock, const Result& refusal);
  void free_some_expired(std::size_t count, Micros now);
  /// What counts towards `max_keys_`.
  [[nodiscard]] std::size_t used_keys() const {
    return counters_.size() + blocks_.size() + shared_.size();
  }
  /// False if none of those may have expired by then.
  bool review_one_key(Micros time) {
    return counters_.review_one(time) || blocks_.review_one(time) || shared_.review_one(time);
  }
  [[nodiscard]] std::size_t new_keys_for(const Check& check, Micros now);
  [[nodiscard]] bool make_room(const Checks& checks, Micros now);
  CounterEntry* open(const Check& check, Micros now);
  Block block_of(const Check& check);
  void put_block(const std::string& key, Block block);
  void clear(const std::string& key);
  void put_record(const Record& record, RecordValue value, Micros now);

  /// Returns whether the id is recorded, and then makes that the result.
  bool find_id(const std::optional<Record>& id, Result& result);
  void decide_checks(const Checks& checks, Intent intent, Result& result);
  void acquire(const Acquire& acquire, Result& result);
  AsideAnswer answer(const Aside& aside, Micros now);
  [[nodiscard]] SomeKeys scan(const ScanKeys& scan) const;
  Status settle(const Settle& settle, Micros now);
  Status refund(const Refund& refund, Micros now);
  /// Calls `revisit` with the place and mark of each charge. It returns false for a lost lease.
  Status use_ticket(const Record& ticket, const Checks& checks, bool closing, Micros now,
                    absl::FunctionRef<bool(std::size_t, Mark)> revisit);
  /// 0 unless the mark is that of a lease that is held.
  Micros end_of_lease(const Check& check, Mark mark, Micros now);
  /// These three return false if a lease was lost.
  bool correct_charge(const Check& check, Mark mark, Amount delta, Micros now);
  bool correct_counter(const Check& check, const Quota& quota, Mark mark, Amount delta, Micros now);
  bool renew_lease(const Check& check, Mark mark, Micros now);

  std::size_t max_keys_;
  std::shared_ptr<Scheduler> scheduler_;
  LogHandler log_;
  mutable std::mutex mutex_;
  ExpiringMap<Counter> counters_;
  /// By the keys of their counters.
  ExpiringMap<Block> blocks_;
  SharedValues shared_;
  ExpiringMap<RecordValue> records_;
  NewsList news_;
  AmendmentTables tables_;
  Amendments amendments_{[this] { return scheduler_->unix_time(); }};
  std::uint64_t refusals_ = 0;
  std::optional<Micros> warned_at_;
};

}  // namespace sluice::detail
