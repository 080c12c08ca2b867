#pragma once

#include <atomic>
#include <mutex>

#include "store/memory/expiring_map.h"
#include "store/upkeep/last_seen.h"
#include "store/upkeep/ledger.h"
#include "store/upkeep/recovery.h"

namespace sluice::detail {

/// What a failure policy did with an Acquire that the store did not answer.
struct LocalAnswer {
  OperationPtr asked;
  /// The store may have run it.
  bool in_doubt = false;
  bool admitted = false;
  Outcomes outcomes;
  /// What counts on each counter, until a time on the channel's clock.
  TimedAmounts charges;
};

/// Records in the store, once it is back, what failure policies admitted without it.
///
/// A plain call that was sent and never answered may have been charged, and leaves no sign of it.
/// So a *witness* follows it down the same connection: a call that only records the debt's id,
/// within a call's usual deadline. If requests were getting through, the id is there and the debt
/// is not charged again.
class Arrears {
 public:
  Arrears(Channel& channel, Recovery& recovery, LastSeen& last_seen)
      : channel_(channel), recovery_(recovery), last_seen_(last_seen) {}

  // These are for any thread.

  void add(LocalAnswer answer);
  /// For an admission that no caller will use. False if the store may have it by now.
  bool take_back(const Operation& asked, absl::FunctionRef<bool(const Check&)> wanted);
  /// These two take a ticket that a failure policy issued, and pass it on if the store has it by
  /// now. `spans` are as Debt::settle takes them.
  void settle(const OperationPtr& settlement, std::span<const Micros> spans);
  void renew(const OperationPtr& renewal);

  /// How many sums and admissions are still to be recorded, and how many never will be.
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::uint64_t lost() const { return lost_; }

  /// A call that began after this time is sent behind all the records of its counters.
  [[nodiscard]] Micros all_due_since() const { return all_due_since_; }

  // These are for the client's thread.

  /// Sends the records of these counters, so that the store decides with all that was admitted.
  /// False if some are still to be sent.
  bool send_for(const Checks& checks);
  /// The store did answer this call after all. True if its charge is to stay, as the record of what
  /// the failure policy admitted.
  bool on_late_result(const Operation& operation, const Result& result);
  /// Sends a bounded number of records whose servers are reachable. Returns whether it sent any.
  bool send_some();

 private:
  using Number = Ledger::Number;
  using Lock = std::unique_lock<std::mutex>;
  struct Sending {
    Number number = 0;
    bool with_settlement = false;
    /// It has no ticket or id of its own, and was never sent before.
    bool is_new_sum = false;
  };

  void send_witness(Number number);
  void on_witness(Number number, const Result& result);
  void on_recorded(Sending sending, const Result& result);
  void on_timer();
  void pass_on(const OperationPtr& settlement);

  // These need the lock. `send` lets go of it for a while.
  void send(Number number, Lock& lock);
  void adopt_ticket(const Debt& debt, const Admission& first);
  /// The settlement or renewal, for the ticket that stands for its own in the store.
  [[nodiscard]] OperationPtr readdressed(const OperationPtr& operation);
  void fold(Number number);
  void note_loss(std::string_view why);
  void after_change();

  Channel& channel_;
  Recovery& recovery_;
  LastSeen& last_seen_;
  std::mutex mutex_;
  Ledger ledger_;
  /// The plain admissions whose first call may still get a late reply.
  std::set<Number> witnessed_;
  /// For a ticket whose id the store already had: the key of the ticket that the id got first.
  ExpiringMap<std::string> first_tickets_;
  std::string last_key_;
  std::size_t being_sent_ = 0;
  bool timer_is_set_ = false;
  Micros quiet_until_ = 0;
  std::atomic<Micros> all_due_since_ = 0;
  std::atomic<std::size_t> size_ = 0;
  std::atomic<std::uint64_t> lost_ = 0;
};

}  // namespace sluice::detail
